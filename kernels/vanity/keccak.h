// Keccak-256 of one block (FIPS 202, section 3), and the chain of hashes that leads to an address.

INLINE Lane xor3_lanes(Lane x, Lane y, Lane z) {
  Lane lane = {xor3(x.a, y.a, z.a), xor3(x.b, y.b, z.b)};
  return lane;
}

// A round commutes with rotating every lane alike, so each may leave its lanes DRIFT bits short.
// That spares the sliced layout a shuffle, as offsets 1, 2 and 3 become -1, 0 and 1. The host
// rotates the round constants to suit, and the last round makes up for all.
#define DRIFT 2

// One round. It makes `rows` rows of five lanes: all 5, or in the last round the 1 that holds the digest.
INLINE void keccak_round(Subgroup subgroup, Lane *s, int round, int rows) {
  const int rho[25] = {0, 1, 62, 28, 27, 36, 44, 6, 55, 20, 3, 10, 43,
                       25, 39, 41, 45, 15, 21, 8, 18, 2, 61, 56, 14};
  Lane parity[5], turned[5], mixed[25];
  uint moved[2][25];
  UNROLL_LANES
  for (int x = 0; x < 5; x++) {
    parity[x] = xor3_lanes(xor3_lanes(s[x], s[x + 5], s[x + 10]), s[x + 15], s[x + 20]);
    turned[x] = rotated(subgroup, parity[x], 1);
  }
  // Each step goes through five a words and then five b words, so that neighbours share operands.
#pragma unroll
  for (int x = 0; x < 5; x++) {
    const Lane left = parity[(x + 4) % 5], right = turned[(x + 1) % 5];
#pragma unroll
    for (int i = x; i < 25; i += 5) mixed[i].a = xor3(s[i].a, left.a, right.a);
#pragma unroll
    for (int i = x; i < 25; i += 5) mixed[i].b = xor3(s[i].b, left.b, right.b);
  }
  UNROLL_LANES
  for (int n = 0; n < 10 * rows; n++) {
    // Of the orders tried within a row, 2 1 0 3 4 is fastest.
    const int row = n / 5 % rows, side = n / (5 * rows), y = 0x43012 >> 4 * (n % 5) & 7;
    const int from = (y + 3 * row) % 5 + 5 * y;
    moved[side][5 * row + y] =
        rotated_word(subgroup, mixed[from], (rho[from] + (rows == 1 ? 23 * DRIFT : 64 - DRIFT)) % 64, side);
  }
#pragma unroll
  for (int n = 0; n < 10 * rows; n++) {
    const int first = n / 10 * 5, side = n / 5 % 2, x = n % 5;
    const uint *row = moved[side] + first, word = xor_and_not(x % 3, row[x], row[(x + 1) % 5], row[(x + 2) % 5]);
    if (side == 0) s[first + x].a = word;
    else s[first + x].b = word;
  }
  s[0] = xor_lanes(s[0], fixed_lane(subgroup, ROUND_CONSTANTS + round));
}

// Ends the block whose first `lanes` lanes are set, the padding's first byte included, and does
// the first round. That stands outside the loop so that the compiler sees which lanes are zero.
INLINE void begin_hash(Subgroup subgroup, Lane *s, int lanes) {
#pragma unroll
  for (int i = 0; i < lanes; i++) s[i].a = unhoisted(s[i].a), s[i].b = unhoisted(s[i].b);
#pragma unroll
  for (int i = lanes; i < 25; i++) s[i] = uniform_lane(subgroup, i == 16 ? 1UL << 63 : 0);
  keccak_round(subgroup, s, 0, 5);
}

// The other rounds, `unroll` in a turn. They leave the digest in the first four lanes.
INLINE void end_hash(Subgroup subgroup, Lane *s, int unroll) {
  const int looped = 1 + 22 / unroll * unroll;
#pragma unroll 1
  for (int round = 1; round < looped; round += unroll) {
#pragma unroll
    for (int i = 0; i < unroll; i++) keccak_round(subgroup, s, round + i, 5);
  }
#pragma unroll
  for (int round = looped; round < 23; round++) keccak_round(subgroup, s, round, 5);
  keccak_round(subgroup, s, 23, 1);
}

// Begins the hash of the message at `place` in the fixed lanes, with the digest's bytes from
// `first` on written into it at byte `at`.
INLINE void begin_next_hash(Subgroup subgroup, Lane *s, int place, int lanes, int first, int at) {
  const int shift = at - first + 32, whole = shift / 8 - 4, part = shift % 8;
  Lane turned[4];
  UNROLL_LANES
  for (int i = first / 8; i < 4; i++) turned[i] = rotated(subgroup, s[i], 8 * part);
#pragma unroll
  for (int i = 0; i < lanes; i++) s[i] = fixed_lane(subgroup, place + i);
#pragma unroll
  for (int i = first / 8; i < 4; i++) {
    int skipped = max(first - 8 * i, 0), to = i + whole;
    if (part + skipped < 8) s[to] = or_masked(s[to], turned[i], byte_mask(subgroup, part + skipped, 8));
    s[to + 1] = or_masked(s[to + 1], turned[i], byte_mask(subgroup, part + skipped - 8, part));
  }
  begin_hash(subgroup, s, lanes);
}

// From a first message of `lanes` lanes to the digest that ends in the address. The hashes share
// one copy of the rounds, which then fits the instruction cache.
INLINE void derive(Subgroup subgroup, Lane *s, int lanes) {
  begin_hash(subgroup, s, lanes);
#pragma unroll 1
  for (int done = 0;; done++) {
    end_hash(subgroup, s, UNROLL);
    if (done == GUARDED + CREATES) break;
    if (CREATES ? GUARDED & (done == 0) : GUARDED) begin_next_hash(subgroup, s, CREATE2_MESSAGE, 11, 0, 21);
    else begin_next_hash(subgroup, s, CREATE_MESSAGE, 4, 12, 2);
  }
}
