// Sieves and tests candidates listed by k. A segment is one tile for each group. A launch works on
// three segments at once, as a pipeline, and a group owns the same tile of each:
//   far    its near primes are located, and its far primes struck in the global bitmap;
//   near   its tile is loaded, struck by the near primes and stored;
//   test   its survivors are tested, and its bitmap is cleared for a later segment.
// The stages share no barrier, so the memory's work overlaps the arithmetic. With the CPU sieve
// the first two are empty.
//
// Set by the host:
//   SLACK   how far a check word may be from the exact one
//   MARKS   far multiples that a lane strikes before it checks whether its subgroup is done
//   RINGS   1 for the program that has the kernels of regions.cl and lattice.cl in place of these

// One stage's segment. Mirrors `Segment` in arguments.rs.
typedef struct {
  uint first_progression, end_progression, tiles;
  uint far_count;  // far primes of all its progressions
} Segment;

// Mirrors `Launch` in arguments.rs.
typedef struct {
  Segment far, near, test;
  ulong step;     // between candidates
  uint width;     // a check word below this is a near miss
  uint far_skip;  // where the far primes start among the roots
  uint far_pace;  // rounds of far marks for each test, times 256
  uint unused;
} Launch;

// A group's part of a segment.
typedef struct {
  __global const Progression *progression;
  uint start;   // its first candidate's index in the progression
  uint length;  // 0 if the segment has no such tile
} Tile;

INLINE Tile own_tile(__global const Progression *progressions, Segment segment) {
  const uint tile = get_group_id(0);
  if (tile >= segment.tiles) return (Tile){progressions, 0, 0};
  uint low = segment.first_progression, end = segment.end_progression;
  while (end - low > 1) {
    const uint middle = (low + end) / 2;
    if (progressions[middle].first_tile <= tile) low = middle;
    else end = middle;
  }
  const uint start = (tile - progressions[low].first_tile) * TILE;
  return (Tile){progressions + low, start, min(progressions[low].length - start, (uint)TILE)};
}

INLINE Wide candidate_at(Wide first, uint index, ulong step) {
  const ulong low = mad_wide(index, step, first.low);
  return (Wide){low, mad_wide(index, step >> 32, first.high + (low >> 32))};
}

// The far prime that a lane is striking.
typedef struct {
  uint next;  // the lane's next prime, in the segment's list
  uint progression, prime, at, end;
} FarPrime;

// Neighbouring primes go to the lanes of one subgroup, as they have about as many multiples to
// strike. The next ones go to another group, so that each group has an equal share.
INLINE FarPrime first_far_prime(Segment segment) {
  const uint thread = get_local_id(0), subgroup = thread / SUBGROUP_SIZE * get_num_groups(0) + get_group_id(0);
  return (FarPrime){SUBGROUP_SIZE * subgroup + thread % SUBGROUP_SIZE, segment.first_progression, 0, 0, 0};
}

// Takes the lane's next far prime; false if none is left.
INLINE bool next_far(FarPrime *far_prime, const Launch launch, __global const Progression *progressions, __global const Root *roots) {
  const uint n = far_prime->next;
  if (n >= launch.far.far_count) return false;
  while (n >= progressions[far_prime->progression].far_end) far_prime->progression++;
  __global const Progression *progression = progressions + far_prime->progression;
  const Root root = roots[launch.far_skip + n - progression->far_first];
  const uint start = progression->first_tile * TILE, first = mul_hi(locate(root, progression), root.prime);
  *far_prime = (FarPrime){n + (uint)get_global_size(0), far_prime->progression, root.prime, start + first, start + progression->length};
  return true;
}

#if !RINGS
__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void sweep(const Launch launch, const Ladder ladder, __global const Root *restrict roots,
           __global const Progression *restrict far_progressions, __global uint *far_phases, __global uint *far_bits,
           __global const Progression *restrict near_progressions, __global const Stride *restrict strides,
           __global const uint *restrict near_phases, __global uint *near_bits,
           __global const Progression *restrict test_progressions, __global uint *test_bits, __global Reports *reports) {
  __local uint tile[TILE_WORDS + SPARE_WORDS], words_taken;
  // What is seldom needed waits here, which leaves the test three more registers.
  __local uint kept_near_words, kept_progression, kept_start;
  const uint thread = get_local_id(0);
  near_bits += get_group_id(0) * TILE_WORDS;

  const Tile far = own_tile(far_progressions, launch.far);
  if (far.length) {
    const uint tiles = (far.progression->length + TILE - 1) / TILE;
    for (uint n = far.start / TILE * GROUP + thread; n < far.progression->near_count; n += tiles * GROUP)
      far_phases[far.progression->first_phase + n] = locate(roots[n], far.progression);
  }
  const Tile near = own_tile(near_progressions, launch.near);
  const uint near_words = (near.length + WORD_BITS - 1) / WORD_BITS;
  for (uint word = thread; word < near_words; word += GROUP) {
    const uint past_the_end = shift_left_or_zero(~0u, near.length - WORD_BITS * word);
    tile[word] = near_bits[word] | past_the_end;
  }
  const Tile test = own_tile(test_progressions, launch.test);
  if (thread == 0) {
    words_taken = GROUP;
    kept_near_words = near_words, kept_progression = test.progression - test_progressions, kept_start = test.start;
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  if (near.length)
    strike_near(tile, near_words, near.start / TILE, strides, near_phases + near.progression->first_phase,
                near.progression->near_count);

  const uint test_words = (test.length + WORD_BITS - 1) / WORD_BITS;
  const Wide progression_first = {test.progression->q[0], upsample(test.progression->q[2], test.progression->q[1])};
  const Wide first = candidate_at(progression_first, test.start, launch.step);
  FarPrime far_prime = first_far_prime(launch.far);
  int marks_due = launch.far.far_count ? 0 : INT_MIN;
  const uint first_word = opaque(get_group_id(0) * TILE_WORDS);
  // The lane's word of the tile, in which the candidates that it has tested are struck too.
  uint word = thread, struck = word < test_words ? test_bits[first_word + word] : ~0u;
  bool is_testing;
  do {
    // Once the words run out, the lanes share what they hold, so that none waits for another.
    is_testing = true;
    if (any_lane(word >= test_words)) {
      share_clear_bits(&word, &struck);
      is_testing = any_lane(word < test_words);
    }
    // A lane with no candidate has an index of all ones.
    const uint bit = 31 - clz(~struck), index = WORD_BITS * word | bit;
    // A lane takes the next word when it has used up its own, which keeps all of them busy without
    // a queue. The load overlaps the test below.
    struck |= 1u << bit;
    if (struck == ~0u && (word = take_ticket(&words_taken)) < test_words)
      struck = test_bits[first_word + word];
    if (is_testing) {
      const uint check = check_word(candidate_at(first, index, launch.step), ladder);
      if (check + SLACK < launch.width + 2 * SLACK && index != ~0u)
        report(reports, kept_progression, kept_start + index);
    }

    // Sent in a burst, far marks would block every other access to memory; so they are spread
    // among the tests, and only what is left comes at the end.
    marks_due += is_testing ? launch.far_pace : INT_MAX / 2;
    for (; marks_due > 0; marks_due -= 256) {
      if (!any_lane(far_prime.at < far_prime.end) &&
          !any_lane(next_far(&far_prime, launch, far_progressions, roots))) {
        marks_due = INT_MIN;
        break;
      }
#pragma unroll
      for (int j = 0; j < MARKS; j++) {
        set_global_bit(far_bits, far_prime.at, far_prime.end);
        far_prime.at = min(far_prime.at + far_prime.prime, far_prime.end);
      }
    }
  } while (is_testing);

  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  for (uint word = thread; word < kept_near_words; word += GROUP) near_bits[word] = tile[word];
  for (uint word = thread; word < test_words; word += GROUP) test_bits[first_word + word] = 0;
}
#endif
