// A Keccak lane of 64 bits, in the two layouts. Everything else is written once on top of these.
//
// Plain: a work-item holds its own lane, as a low and a high word.
// Sliced: a subgroup holds the same lane of its 32 states. Member t has bits 2t and 2t + 1, with one
// state in each bit of a word. A rotation is then a shuffle, which leaves the logic units free:
// a round takes 122 of their instructions where the plain layout takes 180.

typedef struct { uint a, b; } Lane;

#if SLICED

// The work-items that hash together.
typedef struct {
  ShuffleSpace space;
  uint member;
  __local const uint2 *fixed;  // this member's column of Parameters.lanes, already sliced
} Subgroup;

#define UNROLL_LANES UNROLL_SHUFFLES

// Whether to do work that is needed only if `condition`, which is the same for the whole subgroup.
// Emulated shuffles may not be skipped, so with those the work is always done.
#define IS_NEEDED(condition) ((condition) | !HAS_SHUFFLE)

// The lane that is `value` in every state.
INLINE Lane uniform_lane(Subgroup subgroup, ulong value) {
  uint pair = value >> 2 * subgroup.member;
  Lane lane = {-(pair & 1), -(pair >> 1 & 1)};
  return lane;
}

// Slices the fixed lanes into local memory, once for the whole group.
INLINE Subgroup set_up_subgroup(ShuffleSpace space, __local uint2 *table, __constant Parameters *parameters) {
  uint member = get_local_id(0) % SUBGROUP_SIZE;
  Subgroup subgroup = {space, member, table + member};
  for (uint i = get_local_id(0); i < FIXED_LANES * SUBGROUP_SIZE; i += GROUP) {
    Lane lane = uniform_lane(subgroup, parameters->lanes[i / SUBGROUP_SIZE]);
    table[i].x = lane.a, table[i].y = lane.b;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return subgroup;
}

#define DECLARE_SUBGROUP(subgroup, parameters)          \
  DECLARE_SHUFFLE_SPACE(space);                     \
  __local uint2 table[FIXED_LANES * SUBGROUP_SIZE]; \
  Subgroup subgroup = set_up_subgroup(space, table, parameters)

INLINE Lane fixed_lane(Subgroup subgroup, int place) {
  uint2 words = subgroup.fixed[SUBGROUP_SIZE * place];
  Lane lane = {words.x, words.y};
  return lane;
}

// Ones in bytes `first` up to `end` of a lane; either may lie outside 0 to 8.
INLINE Lane byte_mask(Subgroup subgroup, int first, int end) {
  int byte = subgroup.member / 4;
  uint mask = (first <= 0 || byte >= first) && (end >= 8 || byte < end) ? ~0u : 0;
  Lane lane = {mask, mask};
  return lane;
}

// The word of the member whose number is `members` less, modulo 32.
INLINE uint from_behind(Subgroup subgroup, uint word, int members) {
  if (HAS_SHUFFLE && members % SUBGROUP_SIZE == 0) return word;
  return shuffle_word(subgroup.space, word, subgroup.member - members);
}

// Word a, or for `side` 1 word b, of the lane rotated left; `by` is below 64.
INLINE uint rotated_word(Subgroup subgroup, Lane lane, int by, int side) {
  return from_behind(subgroup, (by + side) % 2 ? lane.b : lane.a, (by + 1 - side) / 2);
}

// Swaps the odd bits of a for the even bits of b.
INLINE Lane interleaved(Lane lane) {
  Lane swapped = {choose_bits(0x55555555, lane.a, lane.b << 1), choose_bits(0x55555555, lane.a >> 1, lane.b)};
  return swapped;
}

// A 32 x 32 bit transposition across the subgroup; its own inverse. Step k swaps bit k of the place
// in the word for bit k - 1 (modulo 5) of the member's number, which suits `interleaved`.
INLINE uint transposed(Subgroup subgroup, uint word) {
  UNROLL_SHUFFLES
  for (int k = 0; k < 5; k++) {
    uint flip = 1 << (k + 4) % 5, width = 1 << k, low_places = ~0u / ((1 << width) + 1);
    uint other = shuffle_xor(subgroup.space, word, flip);
    bool high = subgroup.member & flip;
    if (k == 4) word = pick_bytes(other, word, high ? 0x3276 : 0x5410);
    else if (k == 3) word = pick_bytes(other, word, high ? 0x3715 : 0x6240);
    else word = choose_bits(opaque(high ? ~low_places : low_places), word, funnel_left(other, other, high ? 32 - width : width));
  }
  return word;
}

// From each member's own plain lane to the subgroup's layout, and back.
INLINE Lane to_subgroup(Subgroup subgroup, Lane own) {
  own = interleaved(own);
  Lane lane = {transposed(subgroup, own.a), transposed(subgroup, own.b)};
  return lane;
}

INLINE Lane from_subgroup(Subgroup subgroup, Lane lane) {
  Lane own = {transposed(subgroup, lane.a), transposed(subgroup, lane.b)};
  return interleaved(own);
}

// Whether some state of the subgroup has no bit set in the lane.
INLINE bool any_state_clear(Subgroup subgroup, Lane lane) { return ~subgroup_or(subgroup.space, lane.a | lane.b) != 0; }

INLINE bool any_member(Subgroup subgroup, bool condition) { return subgroup_or(subgroup.space, condition) != 0; }

// Must follow code in which members took different branches, before the next shuffle.
INLINE void rejoin(Subgroup subgroup) { rejoin_subgroup(); }

#else

// A work-item hashes alone, and needs only the fixed lanes.
typedef __constant Parameters *Subgroup;

#define UNROLL_LANES _Pragma("unroll")
#define IS_NEEDED(condition) (condition)
#define DECLARE_SUBGROUP(subgroup, parameters) Subgroup subgroup = parameters

INLINE Lane uniform_lane(Subgroup subgroup, ulong value) {
  Lane lane = {(uint)value, (uint)(value >> 32)};
  return lane;
}

INLINE Lane fixed_lane(Subgroup subgroup, int place) { return uniform_lane(subgroup, subgroup->lanes[place]); }

INLINE ulong low_bytes(int count) { return count <= 0 ? 0 : count >= 8 ? ~0UL : (1UL << 8 * count) - 1; }

INLINE Lane byte_mask(Subgroup subgroup, int first, int end) { return uniform_lane(subgroup, low_bytes(end) & ~low_bytes(first)); }

INLINE uint rotated_word(Subgroup subgroup, Lane lane, int by, int side) {
  uint own = (by / 32 + side) % 2 ? lane.b : lane.a, other = (by / 32 + side) % 2 ? lane.a : lane.b;
  return by ? funnel_left(own, other, by % 32) : own;
}

INLINE Lane to_subgroup(Subgroup subgroup, Lane own) { return own; }
INLINE Lane from_subgroup(Subgroup subgroup, Lane lane) { return lane; }
INLINE bool any_state_clear(Subgroup subgroup, Lane lane) { return (lane.a | lane.b) == 0; }
INLINE bool any_member(Subgroup subgroup, bool condition) { return condition; }
INLINE void rejoin(Subgroup subgroup) {}

#endif

INLINE Lane rotated(Subgroup subgroup, Lane lane, int by) {
  Lane result = {rotated_word(subgroup, lane, by, 0), rotated_word(subgroup, lane, by, 1)};
  return result;
}

INLINE Lane xor_lanes(Lane x, Lane y) {
  Lane lane = {x.a ^ y.a, x.b ^ y.b};
  return lane;
}

// `lane`, with the bits of `more` that `mask` picks set too.
INLINE Lane or_masked(Lane lane, Lane more, Lane mask) {
  lane.a |= more.a & mask.a, lane.b |= more.b & mask.b;
  return lane;
}
