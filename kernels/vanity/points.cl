// Accounts and their contracts: the addresses of consecutive curve points.
//
// The host cuts the offsets into rows of two points for each work-item, and gives the point at the
// centre C of each, half-way between two offsets. Work-item t owns the step S = (t + 1/2) G and
// tries C - S and C + S in every row. Both need 1 / (C.x - S.x), and one inversion serves many
// rows (Montgomery's trick). The host keeps back any row in which that difference is zero. No
// state passes from one launch to the next.

#ifndef SALT_AT

typedef struct { Number x, y; } Point;

// Candidate `point * IMAGES + image` of a row counts if it is among the `count` from `first` on.
typedef struct {
  Point centre;
  uint first, count;
} Row;

// The addresses of a point (x, y) are those of (beta^j x, y) and (beta^j x, -y), for j = 0, 1, 2.
// Coordinates are kept in the order x, y, -y, beta x, beta^2 x, as the lanes of a message.
#define COORDINATES (IMAGES == 1 ? 2 : 5)

INLINE void point_lanes(Subgroup subgroup, Lane lanes[COORDINATES][4], Number x, Number y) {
  Number coordinates[COORDINATES] = {x, y};
#if IMAGES > 1
  const Number beta = {{0x719501ee, 0xc1396c28, 0x12f58995, 0x9cf04975, 0xac3434e9, 0x6e64479e, 0x657c0710, 0x7ae96a2b}};
  coordinates[2] = negation(y);
  coordinates[3] = product(x, beta);
  coordinates[4] = difference(negation(x), coordinates[3]);  // 1 + beta + beta^2 = 0
#endif
#pragma unroll 1
  for (int c = 0; c < COORDINATES; c++) {
    Number value = reduced(coordinates[c]);
    UNROLL_LANES
    for (int i = 0; i < 4; i++) {
      Lane own = {swap_bytes(value.w[7 - 2 * i]), swap_bytes(value.w[6 - 2 * i])};
      lanes[c][i] = to_subgroup(subgroup, own);
    }
  }
}

// `products` has room for `depth` numbers for each work-item: that many rows share an inversion.
__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void try_rows(__global Reports *reports, __constant Parameters *parameters, __global const uint2 *ranges,
              __global const Row *rows, uint row_count,
              __global const Point *steps, __global Number *products, uint depth) {
  DECLARE_SUBGROUP(subgroup, parameters);
  const uint id = get_global_id(0), width = get_global_size(0);
  __global const Point *step = steps + id;

  for (uint begin = 0; begin < row_count; begin += depth) {
    const uint end = min(begin + depth, row_count);
    Number running = {{1, 0, 0, 0, 0, 0, 0, 0}};
#pragma unroll 1
    for (uint r = begin; r < end; r++) {
      products[(r - begin) * width + id] = running;
      running = product(running, difference(rows[r].centre.x, step->x));
    }
    running = inverse(running);

    Number dx_inverse;
#pragma unroll 1
    for (uint left = 2 * end; left > 2 * begin; left--) {
      // The rows go from the last to the first, each with C + S and then C - S.
      const uint r = (left - 1) / 2, ahead = (left - 1) % 2;
      __global const Point *centre = &rows[r].centre;
      Number step_y = step->y;
      if (ahead) {
        dx_inverse = product(running, products[(r - begin) * width + id]);
        running = product(running, difference(centre->x, step->x));
      } else {
        step_y = negation(step_y);
      }
      Number slope = product(difference(centre->y, step_y), dx_inverse);
      Number x = difference(difference(product(slope, slope), centre->x), step->x);
      Number y = difference(product(slope, difference(centre->x, x)), centre->y);
      Lane lanes[COORDINATES][4];
      point_lanes(subgroup, lanes, x, y);

#pragma unroll 1
      for (uint image = 0; image < IMAGES; image++) {
        Lane s[25];
#pragma unroll
        for (int i = 0; i < 4; i++) s[i] = lanes[image < 2 ? 0 : 2 + image / 2][i], s[4 + i] = lanes[1 + image % 2][i];
        s[8] = uniform_lane(subgroup, 1);
        derive(subgroup, s, 9);
        if (is_sought(subgroup, parameters, ranges, s)) {
          uint candidate = (ahead ? width + id : width - 1 - id) * IMAGES + image;
          if (candidate - rows[r].first < rows[r].count) report(reports, r, candidate);
        }
        rejoin(subgroup);
      }
    }
  }
}

#endif
