// CREATE2, CREATE3 and Safes: the addresses of consecutive salts.
//
// A row is salts that differ only in their last four bytes, the counter. A subgroup takes counters
// that differ only in their low bits, so it counts in its own layout, with no transposition.

#ifdef SALT_AT

#define MESSAGE_LANES (SALT_END / 8 + 1)
#define COUNTER_AT (SALT_AT + 28)  // in every layout the counter lies within one lane
#define HASHING_TOGETHER (SLICED ? SUBGROUP_SIZE : 1)

typedef struct {
  ulong message[13];  // padded, with a counter of zero
  uint first, count;  // the counters to try: at most 2^31, none past 2^32 - 1
} Row;

INLINE ulong counter_lane(uint counter) { return (ulong)swap_bytes(counter) << COUNTER_AT % 8 * 8; }

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void try_rows(__global Reports *reports, __constant Parameters *parameters, __global const uint2 *ranges,
              __global const Row *rows, uint row_count) {
  DECLARE_SUBGROUP(subgroup, parameters);
  const uint member = get_global_id(0) % HASHING_TOGETHER;
  const Lane own = {(uint)counter_lane(member), (uint)(counter_lane(member) >> 32)};
  const Lane members = to_subgroup(subgroup, own);

  for (uint r = 0; r < row_count; r++) {
    // `opaque` keeps the sliced message in registers, where the compiler would slice it for each hash.
    Lane message[MESSAGE_LANES];
#pragma unroll
    for (int i = 0; i < MESSAGE_LANES; i++) {
      Lane lane = uniform_lane(subgroup, rows[r].message[i]);
      message[i].a = opaque(lane.a), message[i].b = opaque(lane.b);
    }
    message[COUNTER_AT / 8] = xor_lanes(message[COUNTER_AT / 8], members);

    // The first subgroup starts at a multiple of its size, up to 31 counters early.
    const uint early = rows[r].first % HASHING_TOGETHER, origin = rows[r].first - early, end = early + rows[r].count;
#pragma unroll 1
    for (uint done = get_group_id(0) * GROUP; done < end; done += get_global_size(0)) {
      const uint counter = origin + done + get_local_id(0);
      Lane s[25];
#pragma unroll
      for (int i = 0; i < MESSAGE_LANES; i++) s[i] = message[i];
      s[COUNTER_AT / 8] = xor_lanes(s[COUNTER_AT / 8], uniform_lane(subgroup, counter_lane(counter - member)));
      derive(subgroup, s, MESSAGE_LANES);
      if (is_sought(subgroup, parameters, ranges, s) && counter - rows[r].first < rows[r].count) report(reports, r, counter);
      rejoin(subgroup);
    }
  }
}

#endif
