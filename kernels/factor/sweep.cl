// Sieves and tests windows of candidates, as a pipeline. A launch works on three windows at once,
// and a group owns the same tile of each:
//   far    its near primes are located, and its far primes struck in the global bitmap;
//   near   its tile is loaded, struck by the near primes and stored;
//   test   its survivors are tested, and its bitmap is cleared for another turn.
// The stages share no barrier, so the memory's work overlaps the arithmetic. With the CPU sieve
// the first two are empty.
//
// Set by the host:
//   SLACK   how far a check word may be from the exact one
//   MARKS   far multiples that a lane strikes between two looks at whether its warp is done

// One stage's window. Mirrors `Window` in arguments.rs.
typedef struct {
  uint first_piece, end_piece, tiles;
  uint far_count;  // far primes of all its pieces
} Window;

// Mirrors `Launch` in arguments.rs.
typedef struct {
  Window far, near, test;
  ulong step;     // between candidates
  uint width;     // a check word below this is a near miss
  uint far_skip;  // where the far primes start among the roots
  uint far_pace;  // rounds of far marks for each test, times 256
  uint unused;
} Launch;

// A group's part of a window.
typedef struct {
  __global const Piece *piece;
  uint start;   // its first candidate's index in the piece
  uint length;  // 0 if the window has no such tile
} Tile;

INLINE Tile own_tile(__global const Piece *pieces, Window window) {
  const uint tile = get_group_id(0);
  if (tile >= window.tiles) return (Tile){pieces, 0, 0};
  uint low = window.first_piece, end = window.end_piece;
  while (end - low > 1) {
    const uint middle = (low + end) / 2;
    if (pieces[middle].first_tile <= tile) low = middle;
    else end = middle;
  }
  const uint start = (tile - pieces[low].first_tile) * TILE;
  return (Tile){pieces + low, start, min(pieces[low].length - start, (uint)TILE)};
}

INLINE Wide candidate_at(Wide first, uint index, ulong step) {
  const ulong low = mad_wide(index, step, first.low);
  return (Wide){low, mad_wide(index, step >> 32, first.high + (low >> 32))};
}

// The far prime that a lane is striking.
typedef struct {
  uint next;  // the lane's next prime, in the window's list
  uint piece, prime, at, end;
} Striker;

// Warps take turns by 32 primes, so that each has an equal share, and its lanes have about as many
// multiples to strike.
INLINE Striker first_striker(Window window) {
  const uint thread = get_local_id(0), turn = thread / 32 * get_num_groups(0) + get_group_id(0);
  return (Striker){32 * turn + thread % 32, window.first_piece, 0, 0, 0};
}

// Takes the lane's next far prime; false if none is left.
INLINE bool next_far(Striker *striker, const Launch launch, __global const Piece *pieces, __global const Root *roots) {
  const uint n = striker->next;
  if (n >= launch.far.far_count) return false;
  while (n >= pieces[striker->piece].far_end) striker->piece++;
  __global const Piece *piece = pieces + striker->piece;
  const Root root = roots[launch.far_skip + n - piece->far_first];
  const uint start = piece->first_tile * TILE, first = mul_hi(locate(root, piece), root.prime);
  *striker = (Striker){n + (uint)get_global_size(0), striker->piece, root.prime, start + first, start + piece->length};
  return true;
}

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void sweep(const Launch launch, const Ladder ladder, __global const Root *restrict roots,
           __global const Piece *restrict far_pieces, __global uint *far_rows, __global uint *far_bits,
           __global const Piece *restrict near_pieces, __global const Stride *restrict strides,
           __global const uint *restrict near_rows, __global uint *near_bits,
           __global const Piece *restrict test_pieces, __global uint *test_bits, __global Reports *reports) {
  __local uint tile[TILE_WORDS + SPARE_WORDS], words_taken;
  // What is seldom needed waits here, which leaves the test three more registers.
  __local uint kept_near_words, kept_piece, kept_start;
  const uint thread = get_local_id(0);
  near_bits += get_group_id(0) * TILE_WORDS;

  const Tile far = own_tile(far_pieces, launch.far);
  if (far.length) {
    const uint tiles = (far.piece->length + TILE - 1) / TILE;
    for (uint n = far.start / TILE * GROUP + thread; n < far.piece->near_count; n += tiles * GROUP)
      far_rows[far.piece->first_row + n] = locate(roots[n], far.piece);
  }
  const Tile near = own_tile(near_pieces, launch.near);
  const uint near_words = (near.length + 31) / 32;
  for (uint word = thread; word < near_words; word += GROUP) {
    const uint past_the_end = shift_left_or_zero(~0u, near.length - 32 * word);
    tile[word] = near_bits[word] | past_the_end;
  }
  const Tile test = own_tile(test_pieces, launch.test);
  if (thread == 0) {
    words_taken = GROUP;
    kept_near_words = near_words, kept_piece = test.piece - test_pieces, kept_start = test.start;
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  if (near.length)
    strike_near(tile, near_words, near.start / TILE, strides, near_rows + near.piece->first_row,
                near.piece->near_count);

  const uint test_words = (test.length + 31) / 32;
  const Wide piece_first = {test.piece->q[0], upsample(test.piece->q[2], test.piece->q[1])};
  const Wide first = candidate_at(piece_first, test.start, launch.step);
  Striker striker = first_striker(launch.far);
  int credit = launch.far.far_count ? 0 : INT_MIN;
  const uint first_word = opaque(get_group_id(0) * TILE_WORDS);
  // The lane's word of the tile, in which the candidates that have had their turn are struck too.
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
    const uint bit = 31 - clz(~struck), index = 32 * word | bit;
    // Lanes take words as they run dry, which keeps them all busy without a queue. The word has
    // the whole test to arrive.
    struck |= 1u << bit;
    if (struck == ~0u && (word = take_ticket(&words_taken)) < test_words)
      struck = test_bits[first_word + word];
    if (is_testing) {
      const uint check = check_word(candidate_at(first, index, launch.step), ladder);
      if (check + SLACK < launch.width + 2 * SLACK && index != ~0u)
        report(reports, kept_piece, kept_start + index);
    }

    // Sent in a burst, far marks would block every other access to memory; so they are spread
    // among the tests, and only what is left comes at the end.
    credit += is_testing ? launch.far_pace : INT_MAX / 2;
    for (; credit > 0; credit -= 256) {
      if (!any_lane(striker.at < striker.end) &&
          !any_lane(next_far(&striker, launch, far_pieces, roots))) {
        credit = INT_MIN;
        break;
      }
#pragma unroll
      for (int j = 0; j < MARKS; j++) {
        set_global_bit(far_bits, striker.at, striker.end);
        striker.at = min(striker.at + striker.prime, striker.end);
      }
    }
  } while (is_testing);

  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  for (uint word = thread; word < kept_near_words; word += GROUP) near_bits[word] = tile[word];
  for (uint word = thread; word < test_words; word += GROUP) test_bits[first_word + word] = 0;
}
