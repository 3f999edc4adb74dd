// Whether an address is to be reported. src/workloads/vanity/goal/ defines the scores.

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

INLINE Address differences(Address x, __constant Address *mask, __constant Address *value) {
  EACH_WORD x.w[i] = (x.w[i] ^ value->w[i]) & mask->w[i];
  return x;
}

INLINE bool agrees(Address x, __constant Address *mask, __constant Address *value) {
  x = differences(x, mask, value);
  return (x.w[0] | x.w[1] | x.w[2] | x.w[3] | x.w[4]) == 0;
}

// 1 for each digit outside the range, 0 for the others.
INLINE Address outside(Address x, uint least, uint greatest) {
  uint reach = (16 - least) * 0x01010101, pass = (15 - greatest) * 0x01010101;
  EACH_WORD {
    uint low = x.w[i] & 0x0f0f0f0f, high = x.w[i] >> 4 & 0x0f0f0f0f;
    low = ~(low + reach) | (low + pass), high = ~(high + reach) | (high + pass);
    x.w[i] = (low >> 4 & 0x01010101) | (high & 0x10101010);
  }
  return x;
}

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

INLINE uint uniswap_score(Address x) {
  int zeros = leading_zero_bits(x) / 4;
  EACH_WORD x.w[i] ^= 0x44444444;
  uint score = 10 * zeros + zero_digits(x) + (x.w[4] << 16 ? 0 : 20);
  EACH_WORD x.w[i] &= (uint)(0xffffffffUL >> 4 * clamp(zeros - 8 * i, 0, 8));
  int run = leading_zero_bits(x) / 4 - zeros;
  return run == 0 ? 0 : score + (run == 4 ? 60 : run > 4 ? 40 : 0);
}

INLINE uint score_of(Address x, __constant Search *search) {
  switch (search->score) {
    case DIGITS: return zero_digits(outside(x, search->least_digit, search->greatest_digit));
    case LEADING_DIGITS: return leading_zero_bits(outside(x, search->least_digit, search->greatest_digit)) / 4;
    case AGREEING_BYTES: return zero_bytes(differences(x, &search->patterns->mask, &search->patterns->value));
    case LEADING_ZERO_BYTES: return leading_zero_bits(x) / 8;
    case MIRROR: return mirrored_pairs(x);
    case DOUBLES:
      EACH_WORD x.w[i] = (x.w[i] ^ x.w[i] >> 4) & 0x0f0f0f0f;
      return leading_zero_bits(x) / 8;
    default: return uniswap_score(x);
  }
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

INLINE bool matches(Subgroup subgroup, __constant Search *search, Address x) {
  uint agreeing = 0;
#pragma unroll 1
  for (uint n = 0; n < search->pattern_count; n++)
    agreeing |= (uint)agrees(x, &search->patterns[n].mask, &search->patterns[n].value) << n;
  if (agreeing && zero_bytes(x) < search->zero_bytes && leading_zero_bits(x) / 8 < search->or_leading) agreeing = 0;
#if CASED
  if (IS_WORTH(any_member(subgroup, agreeing != 0))) {
    Address bits = case_bits(subgroup, x);
#pragma unroll 1
    for (uint n = 0; n < search->pattern_count; n++)
      agreeing &= ~((uint)!agrees(bits, &search->patterns[n].cased, &search->patterns[n].upper) << n);
  }
#endif
  return agreeing != 0;
}

// Whether this member's digest ends in a hit or a near miss. The filter turns most subgroups away in
// their own layout; a goal with no fixed bits pays a few percent to get the addresses out of it.
INLINE bool is_sought(Subgroup subgroup, __constant Search *search, const Lane *digest) {
  Lane wrong = {0, 0};
#pragma unroll
  for (int i = 0; i < 3; i++)
    wrong = or_masked(wrong, xor_lanes(digest[1 + i], fixed_lane(subgroup, FILTER_VALUE + i)), fixed_lane(subgroup, FILTER_MASK + i));
  bool passes = any_state_clear(subgroup, wrong), sought = false;
  if (IS_WORTH(passes)) {
    Address x = own_bytes(subgroup, digest, 3);
    sought = matches(subgroup, search, x) || agrees(x, &search->near_miss.mask, &search->near_miss.value);
    if (search->score != NO_SCORE) sought |= score_of(x, search) >= search->bar;
  }
  return passes & sought;
}
