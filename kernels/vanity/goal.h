// Whether an address is to be reported. src/workloads/vanity/goal/ has the host's reference.

#define EACH_WORD _Pragma("unroll") for (int i = 0; i < 5; i++)

INLINE uint leading_zero_bits(Address x) {
  uint bits = 0;
  EACH_WORD bits = x.w[4 - i] ? clz(x.w[4 - i]) : 32 + bits;
  return bits;
}

// How many of the fields are zero; `low_bits` is all but the top bit of each.
INLINE uint zero_fields(Address x, uint low_bits) {
  uint count = 0;
  EACH_WORD count += popcount(~(((x.w[i] & low_bits) + low_bits) | x.w[i] | low_bits));
  return count;
}

INLINE uint zero_bytes(Address x) { return zero_fields(x, 0x7f7f7f7f); }
INLINE uint zero_digits(Address x) { return zero_fields(x, 0x77777777); }

INLINE Address differences(Address x, __constant Bits *bits) {
  EACH_WORD x.w[i] = (x.w[i] ^ bits->value.w[i]) & bits->mask.w[i];
  return x;
}

INLINE bool agrees(Address x, __constant Bits *bits) {
  x = differences(x, bits);
  return (x.w[0] | x.w[1] | x.w[2] | x.w[3] | x.w[4]) == 0;
}

// 1 for each digit outside the range, 0 for the others. Each digit gets a byte of its own, in which
// adding `reach` carries to bit 4 from `least` on, and adding `pass` from above `greatest`.
INLINE Address outside(Address x, uint least, uint greatest) {
  uint reach = (16 - least) * 0x01010101, pass = (15 - greatest) * 0x01010101;
  EACH_WORD {
    uint low = x.w[i] & 0x0f0f0f0f, high = x.w[i] >> 4 & 0x0f0f0f0f;
    low = ~(low + reach) | (low + pass), high = ~(high + reach) | (high + pass);
    x.w[i] = (low >> 4 & 0x01010101) | (high & 0x10101010);
  }
  return x;
}

// Compares the right half with the left half reversed, and counts the equal digits from the centre on.
INLINE uint mirrored_pairs(Address x) {
  Address right = {{0, 0, 0, 0, 0}};
#pragma unroll
  for (int i = 2; i < 5; i++) {
    uint left = swap_bytes(x.w[4 - i]);
    right.w[i] = x.w[i] ^ choose_bits(0x0f0f0f0f, left >> 4, left << 4);
  }
  right.w[2] &= 0xffff;
  return leading_zero_bits(right) / 4 - 20;
}

// After the XOR the fours are zeros. Clearing the leading zeros' places then leaves the run of fours in front.
INLINE uint uniswap_score(Address x) {
  int zeros = leading_zero_bits(x) / 4;
  EACH_WORD x.w[i] ^= 0x44444444;
  uint score = 10 * zeros + zero_digits(x) + (x.w[4] << 16 ? 0 : 20);
  EACH_WORD x.w[i] &= (uint)(0xffffffffUL >> 4 * clamp(zeros - 8 * i, 0, 8));
  int run = leading_zero_bits(x) / 4 - zeros;
  return run == 0 ? 0 : score + (run == 4 ? 60 : run > 4 ? 40 : 0);
}

INLINE uint score_of(Address x, __constant Parameters *parameters) {
  switch (parameters->score) {
    case DIGITS: return zero_digits(outside(x, parameters->least_digit, parameters->greatest_digit));
    case LEADING_DIGITS: return leading_zero_bits(outside(x, parameters->least_digit, parameters->greatest_digit)) / 4;
    case AGREEING_BYTES: return zero_bytes(differences(x, &parameters->compared));
    case LEADING_ZERO_BYTES: return leading_zero_bits(x) / 8;
    case MIRROR: return mirrored_pairs(x);
    case DOUBLES:
      EACH_WORD x.w[i] = (x.w[i] ^ x.w[i] >> 4) & 0x0f0f0f0f;
      return leading_zero_bits(x) / 8;
    default: return uniswap_score(x);
  }
}

// Subtracting 1 from each digit sets the top bit of the lowest one that is zero. Only a borrow from
// such a digit can set it in another one where it was clear.
INLINE bool has_zero_digit(Address x) {
  uint tops = 0;
  EACH_WORD tops |= (x.w[i] - 0x11111111) & ~x.w[i];
  return (tops & 0x88888888) != 0;
}

// Compares all places at once: `wrong` keeps a zero digit at each place where the infix may still begin.
INLINE bool contains(Address x, __constant Infix *infix) {
  Address wrong = infix->no_room;
#pragma unroll 1
  for (uint n = 0; n < infix->length; n++) {
    EACH_WORD wrong.w[i] |= x.w[i] ^ infix->digits[n];
    EACH_WORD x.w[i] = funnel_left(x.w[i], x.w[min(i + 1, 4)], 4);
    // Only one address in 1,800 has the first four digits anywhere.
    if (n == 3 && !has_zero_digit(wrong)) break;
  }
  return has_zero_digit(wrong);
}

// Twenty bytes of the subgroup's digests, from word `first` on; each member gets its own.
INLINE Address own_bytes(Subgroup subgroup, const Lane *digest, int first) {
  uint words[6];
  UNROLL_LANES
  for (int i = 0; i < 3; i++) {
    Lane own = from_subgroup(subgroup, digest[first / 2 + i]);
    words[2 * i] = own.a, words[2 * i + 1] = own.b;
  }
  Address x;
  EACH_WORD x.w[i] = swap_bytes(words[first % 2 + i]);
  return x;
}

// The lower-case ASCII of the low four digits of `digits`, the first in the low byte.
INLINE uint spelled(uint digits) {
  uint bytes = pick_bytes(0, digits, 0x0011);
  bytes = choose_bits(0x00ff00ff, bytes >> 4, bytes) & 0x0f0f0f0f;
  return bytes + 0x30303030 + ((bytes + 0x06060606) >> 4 & 0x01010101) * ('a' - '0' - 10);
}

// EIP-55: a letter is upper case where the top bit of the same digit of this is set.
INLINE Address case_bits(Subgroup subgroup, Address x) {
  Lane s[25];
  UNROLL_LANES
  for (int i = 0; i < 5; i++) {
    Lane own = {spelled(x.w[i] >> 16), spelled(x.w[i])};
    s[i] = to_subgroup(subgroup, own);
  }
  s[5] = uniform_lane(subgroup, 1);
  begin_hash(subgroup, s, 6);
  end_hash(subgroup, s, 1);
  return own_bytes(subgroup, s, 0);
}

// The conditions besides the patterns. The case of a word or an infix is left to the host.
INLINE bool meets_the_rest(__constant Parameters *parameters, __global const uint2 *ranges, Address x) {
  if (parameters->score != NO_SCORE && score_of(x, parameters) < parameters->bar) return false;
  if (parameters->zero_bytes && zero_bytes(x) < parameters->zero_bytes && leading_zero_bits(x) / 8 < parameters->or_leading) return false;
  if (parameters->bucket_bits && !in_ranges(ranges, parameters->bucket_bits, x)) return false;
  bool has_infix = parameters->infix_count == 0;
#pragma unroll 1
  for (uint n = 0; n < parameters->infix_count; n++) has_infix |= contains(x, &parameters->infixes[n]);
  return has_infix;
}

INLINE bool meets_goal(Subgroup subgroup, __constant Parameters *parameters, __global const uint2 *ranges, Address x) {
  uint fitting = 0;  // a bit for each pattern
  if (meets_the_rest(parameters, ranges, x)) {
#pragma unroll 1
    for (uint n = 0; n < parameters->pattern_count; n++) fitting |= (uint)agrees(x, &parameters->patterns[n].bits) << n;
  }
#if CASED
  rejoin(subgroup);
  if (IS_NEEDED(any_member(subgroup, fitting != 0))) {
    Address bits = case_bits(subgroup, x);
#pragma unroll 1
    for (uint n = 0; n < parameters->pattern_count; n++)
      fitting &= ~((uint)!agrees(bits, &parameters->patterns[n].letter_case) << n);
  }
#endif
  return fitting != 0;
}

// Whether this member's digest ends in an address to report. The filter, the bits that all reports
// share, is tested without leaving the subgroup's layout, and most subgroups stop there. A goal with
// no such bits pays a few percent to give each member its own address.
INLINE bool is_sought(Subgroup subgroup, __constant Parameters *parameters, __global const uint2 *ranges, const Lane *digest) {
  Lane wrong = {0, 0};
#pragma unroll
  for (int i = 0; i < 3; i++)
    wrong = or_masked(wrong, xor_lanes(digest[1 + i], fixed_lane(subgroup, FILTER_VALUE + i)), fixed_lane(subgroup, FILTER_MASK + i));
  bool passes = any_state_clear(subgroup, wrong), sought = false;
  if (IS_NEEDED(passes)) {
    Address x = own_bytes(subgroup, digest, 3);
    sought = meets_goal(subgroup, parameters, ranges, x) || agrees(x, &parameters->near_miss);
  }
  return passes & sought;
}
