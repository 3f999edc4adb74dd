// Whether a 160-bit hash lies in one of many ranges. src/workloads/vanity/goal/ranges.rs builds the table.
//
// The table has 2^bucket_bits buckets, one for each value of a hash's leading bits. A bucket holds
// the numbers of the first range that touches it and of the one after the last. Nearly all buckets
// are empty, so most hashes cost one load. A word for each bucket follows, with a bit for each 32nd
// of it that a range touches, and then come the ranges in rising order.

typedef struct { Address first, last; } Range;

INLINE bool is_below(Address x, Address y) {
  bool below = false;
#pragma unroll
  for (int i = 4; i >= 0; i--) below = x.w[i] == y.w[i] ? below : x.w[i] < y.w[i];
  return below;
}

// False for nearly all hashes outside the ranges, from their first 32 bits.
INLINE bool may_be_in_ranges(__global const uint2 *table, uint bucket_bits, uint first_word) {
  __global const uint *touched = (__global const uint *)(table + (1u << bucket_bits));
  const uint part = first_word >> (27 - bucket_bits);
  return touched[part / 32] >> part % 32 & 1;
}

INLINE bool in_ranges(__global const uint2 *table, uint bucket_bits, Address x) {
  __global const Range *ranges = (__global const Range *)(table + (3u << bucket_bits) / 2);
  uint2 bucket = table[x.w[0] >> (32 - bucket_bits)];
  uint first = bucket.x, end = bucket.y;
#pragma unroll 1
  while (first < end) {
    uint middle = (first + end) / 2;
    if (is_below(x, ranges[middle].first)) end = middle;
    else if (is_below(ranges[middle].last, x)) first = middle + 1;
    else break;
  }
  return first < end;
}
