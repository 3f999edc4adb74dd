// Finds where the pieces of a launch lie. A region's cell in column i and row j is the point
//   x = X + p (step_x i + skew j),  y = Y + p step_y j,
// and stands for q = x^2 + d y^2. layout/conic.rs says how a parameter gives the origin (X, Y).

#if RINGS

// A ring, and one launch's part of it. Mirrors `RingLaunch` in arguments.rs.
typedef struct {
  ulong p;
  ulong inverse;        // 1 / p mod 2^64
  ulong radix_squared;  // 2^128 mod p
  int d, base_x, base_y, step_x, skew, step_y;
  float inner, outer;  // the least and greatest q / p^2, with a margin for rounding
  uint slots;          // in a tile
  uint tiles, placements;
  uint label;        // a report's first word is this plus the number of its slot
  uint width;        // a check word below this is a near miss
  uint most_blocks;  // room for each slot in the blocks that the host sends, or 0 if the device sieves
} RingLaunch;

// A piece at one place in neighbouring regions, which start a new tile.
// Mirrors `PlacedPiece` in arguments.rs.
typedef struct {
  ulong first_parameter;
  int column, row;                // of the piece's corner
  ushort left, right, low, high;  // the columns and rows to test, counted from the corner
  uint piece, regions, first_tile, unused;
} PlacedPiece;

// One region's piece. Mirrors `SLOT_WORDS` in arguments.rs.
typedef struct {
  long x, y;       // of the corner
  ulong k, per_j;  // k at the corner, and d step_y y; both modulo 2^64
  ushort left, right, low, high;
  uint piece;
  uint count;  // slots in use in the tile, from this one on
} __attribute__((aligned(16))) Slot;

// a b / 2^64 modulo p.
INLINE ulong times(ulong a, ulong b, const RingLaunch ring) {
  const ulong high = mul_hi(a, b), cancelled = mul_hi(a * b * ring.inverse, ring.p);
  return high - cancelled + (high < cancelled ? ring.p : 0);
}

// 2^64 / n modulo p, by Fermat's little theorem.
INLINE ulong inverse_of(ulong n, const RingLaunch ring) {
  const ulong base = times(n, ring.radix_squared, ring), exponent = ring.p - 2;
  ulong power = base;
  for (int bit = 62 - clz(exponent); bit >= 0; bit--) {
    power = times(power, power, ring);
    if (exponent >> bit & 1) power = times(power, base, ring);
  }
  return power;
}

// The number of times, below `step`, that p must be added to `from` to reach `to` modulo `step`.
// A step divides 24, and modulo 24 p is its own inverse.
INLINE uint steps_between(ulong from, ulong to, uint step, ulong p) {
  return (24 + (uint)(to % 24) - (uint)(from % 24)) * (uint)(p % 24) % step;
}

// The point in column 0 and row 0. The parameter p stands for infinity.
INLINE long2 origin_of(ulong t, const RingLaunch ring) {
  const ulong p = ring.p, square = times(times(t, t, ring), ring.radix_squared, ring);
  const ulong w = t < p ? inverse_of(1 + ring.d * square, ring) : 0;
  const ulong twice = times(2, w, ring), product = times(2 * t, w, ring);
  ulong x = (twice ? twice : p) - 1, y = product ? product : p;
  y += p * steps_between(y, ring.base_y, ring.step_y, p);
  x += p * steps_between(x, ring.base_x + ring.skew * ((y - ring.base_y) / ring.step_y), ring.step_x, p);
  return (long2)(x, y);
}

// n^2 / 2 rounded down, modulo 2^64.
INLINE ulong half_square(long n) { return (ulong)(n >> 1) * (ulong)(n + (n & 1)); }

// One work item for each slot of each tile.
__kernel void place_pieces(const RingLaunch ring, __global const PlacedPiece *placements, __global Slot *slots,
                           __global uint *tiles_taken) {
  const uint number = get_global_id(0), tile = number / ring.slots;
  if (number == 0) *tiles_taken = 0;
  if (tile >= ring.tiles) return;
  uint low = 0, end = ring.placements;
  while (end - low > 1) {
    const uint middle = (low + end) / 2;
    if (placements[middle].first_tile <= tile) low = middle;
    else end = middle;
  }
  const PlacedPiece placed = placements[low];
  const uint region = number - placed.first_tile * ring.slots;
  if (region >= placed.regions) return;

  const long2 origin = origin_of(placed.first_parameter + region, ring);
  const long x = origin.x + (long)ring.p * ((long)ring.step_x * placed.column + (long)ring.skew * placed.row);
  const long y = origin.y + (long)ring.p * ((long)ring.step_y * placed.row);
  // Just one of x^2 and d y^2 is odd, so their halves sum to (q - 1) / 2 = k p.
  const ulong k = (half_square(x) + ring.d * half_square(y) + (y & 1) * (ring.d / 2)) * ring.inverse;
  const uint count = min(placed.regions - region, ring.slots - number % ring.slots);
  slots[number] = (Slot){x, y, k, ring.d * ring.step_y * (ulong)y, placed.left, placed.right, placed.low, placed.high,
                         placed.piece, count};
}

#endif
