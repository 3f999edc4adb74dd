// The hashes that the Bitcoin addresses of a point's images spell.
//
// A compressed public key is 2 for an even y or 3 for an odd one, and then x. A point and its
// negative have one each, so both are hashed without knowing y. Only a report needs y, to tell which
// of the two it is about.

INLINE Address address_hash(Number x, uint is_odd) {
  uint message[16] = {0};
  message[0] = (2 + is_odd) << 24 | x.w[7] >> 8;
#pragma unroll
  for (int i = 1; i < 8; i++) message[i] = funnel_left(x.w[8 - i], x.w[7 - i], 24);
  message[8] = x.w[0] << 24 | 0x800000;
  const Address hash = hash160(message, 33);
  if (HASH160S == 1) return hash;

  // The script is 0, 20 and the 20 bytes of the key's hash.
  uint script[16] = {0};
  script[0] = 20 << 16 | hash.w[0] >> 16;
#pragma unroll
  for (int i = 1; i < 5; i++) script[i] = funnel_left(hash.w[i - 1], hash.w[i], 16);
  script[5] = hash.w[4] << 16 | 0x8000;
  return hash160(script, 22);
}

// Whether a hash that begins so can be one to report. Few are.
INLINE bool may_be_sought(__constant Parameters *parameters, __global const uint2 *ranges, uint first_word) {
  const bool may_be_near = (first_word & parameters->near_miss.mask.w[0]) == parameters->near_miss.value.w[0];
  return may_be_near | (parameters->bucket_bits == 0 || may_be_in_ranges(ranges, parameters->bucket_bits, first_word));
}

INLINE uint has_odd_y(Sum sum, __global const Point *centre) { return reduced(y_of(sum, centre)).w[0] & 1; }

// Returns a bit for each image that is to be reported.
INLINE uint try_point(Subgroup subgroup, __constant Parameters *parameters, __global const uint2 *ranges, Sum sum,
                      __global const Point *centre) {
  // With one image only the point's own key is tried, which does take y.
  const uint first_parity = IMAGES == 1 ? has_odd_y(sum, centre) : 0, parities = IMAGES == 1 ? 1 : 2;
  Number x = sum.x;
  uint sought = 0;
#pragma unroll 1
  for (uint power = 0; power < IMAGES / parities; power++) {
    if (power == 1) x = times_beta(x);
    if (power == 2) x = times_beta_squared(sum.x, x);
    x = reduced(x);
    // The compiler lifts out of this loop the part of SHA-256's schedule that the first byte leaves alone.
#pragma unroll 1
    for (uint turn = 0; turn < parities; turn++) {
      const Address hash = address_hash(x, first_parity + turn);
      if (may_be_sought(parameters, ranges, hash.w[0]) &&
          (meets_goal(subgroup, parameters, ranges, hash) || agrees(hash, &parameters->near_miss))) {
        sought |= 1 << (2 * power + turn);
      }
    }
  }
  // The even y came first. If the point's own is odd, that was its negative's.
  if (IMAGES > 1 && sought && has_odd_y(sum, centre)) sought = (sought & 0x2a) >> 1 | (sought & 0x15) << 1;
  return sought;
}
