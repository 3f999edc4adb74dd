// The points that points.cl gives to a chain's `try_point`, and their images.
//
// The images of a point (x, y) are (beta^j x, y) and (beta^j x, -y), for j = 0, 1, 2. They have the
// numbers 2j and 2j + 1.

typedef struct { Number x, y; } Point;

// The sum of a row's centre and a step. Its y costs a product, so it is left to `y_of`.
typedef struct { Number x, slope; } Sum;

INLINE Number y_of(Sum sum, __global const Point *centre) {
  return difference(product(sum.slope, difference(centre->x, sum.x)), centre->y);
}

INLINE Number times_beta(Number x) {
  const Number beta = {{0x719501ee, 0xc1396c28, 0x12f58995, 0x9cf04975, 0xac3434e9, 0x6e64479e, 0x657c0710, 0x7ae96a2b}};
  return product(x, beta);
}

// Needs no product, as 1 + beta + beta^2 = 0.
INLINE Number times_beta_squared(Number x, Number beta_x) { return difference(negation(x), beta_x); }
