// Whether a 160-bit hash lies in one of many ranges. src/workloads/vanity/goal/ranges.rs builds the table.
//
// The table has 2^bucket_bits buckets, one for each value of a hash's leading bits, and then the
// ranges in rising order. A bucket holds the numbers of the first range that touches it and of the
// one after the last. Nearly all buckets are empty, so most hashes cost one load.

typedef struct { Address first, last; } Range;

INLINE bool is_below(Address x, Address y) {
  bool below = false;
#pragma unroll
  for (int i = 4; i >= 0; i--) below = x.w[i] == y.w[i] ? below : x.w[i] < y.w[i];
  return below;
}

INLINE bool in_ranges(__global const uint2 *table, uint bucket_bits, Address x) {
  __global const Range *ranges = (__global const Range *)(table + (1u << bucket_bits));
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
