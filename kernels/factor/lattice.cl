// Sieves and tests the cells of a ring. A group takes one tile at a time, which holds the same
// piece of one or more regions side by side, and goes through four steps:
//   open     all bits are set, and those of the cells within the ring are cleared;
//   strike   each sieve prime sets bits at stored offsets from one of its multiples;
//   list     the smallest primes strike by patterns, and what is left goes to a list;
//   test     the list is tested.
// With the CPU sieve the host does the first two steps and the patterns, and sends the blocks.
// Groups on a compute unit are in different steps, so the memory's work overlaps the arithmetic.
//
// Set by the host:
//   RING_TILE    cells in a tile
//   MOST_SLOTS   pieces in a tile
//   PATTERNS     how many patterns there are
//   LIST         entries in a group's list, at least one block's; a full one is tested and filled again

#if RINGS

#define BLOCK_ROWS 8  // a block is one word in each of these rows
#define BIT_BITS 20   // a place in the tile is its column in the piece, times 2^20, plus its bit in the tile

// These mirror the structs of the same names in sieve/, which explain them.
typedef struct { ulong per_x, per_y; } __attribute__((aligned(16))) Locator;
typedef struct { uint modulus, step, pitch, first_entry; } __attribute__((aligned(16))) Pattern;
typedef struct { Locator locator; uint prime, factors, back_u, back_v; } ListHead;
typedef struct { uint first_quad, counts; } __attribute__((aligned(8))) Round;
typedef struct { uint width, height, first_round, end_round, first_block, blocks; } Piece;

INLINE uint phase_at(Locator locator, long x, long y) { return HIGH(x * locator.per_x + y * locator.per_y); }

// Clears a row's bits from `from` up to `to`.
INLINE void open_run(__local uint *row, int from, int to) {
#pragma unroll 1
  for (; from < to; from = (from | (WORD_BITS - 1)) + 1)
    row[(uint)from / WORD_BITS] &= ~(~0u << from) | shift_left_or_zero(~0u, to - (from & -WORD_BITS));
}

// Clears the bits of a row's cells that lie in the ring. Its margin covers all rounding here.
INLINE void open_row(__local uint *row, int j, __local const Slot *slot, const RingLaunch ring) {
  const float per_p = 1.0f / ring.p, per_column = 1.0f / ring.step_x;
  const float x = slot->x * per_p + ring.skew * j, y = slot->y * per_p + ring.step_y * j, rest = ring.d * y * y;
  if (j < slot->low || j >= slot->high || rest > ring.outer) return;
  const float outer = sqrt(ring.outer - rest), inner = sqrt(fmax(ring.inner - rest, 0.0f));
  const int first = ceil((-outer - x) * per_column), hole = (int)floor((-inner - x) * per_column) + 1;
  const int past_hole = ceil((inner - x) * per_column), end = (int)floor((outer - x) * per_column) + 1;
  open_run(row, max(first, (int)slot->left), min(hole, (int)slot->right));
  open_run(row, max(past_hole, (int)slot->left), min(end, (int)slot->right));
}

// The byte offset of the word that has a place's bit.
#define BYTE_OF(place) ((place) / (WORD_BITS / 4) & ((1 << BIT_BITS) / 8 - 4))

INLINE void strike_inside(__local uint *tile, uint start, uint4 quad) {
  const uint places[4] = {start + quad.x, start + quad.y, start + quad.z, start + quad.w};
#pragma unroll
  for (int n = 0; n < 4; n++) set_local_bits(tile, BYTE_OF(places[n]), 1u << places[n] % WORD_BITS);
}

// A place right or left of the piece becomes `last`, which lies below it; and every place below or
// above it goes to a spare word. The host has left out each offset that could wrap round into it.
INLINE void strike_checked(__local uint *tile, uint origin, uint start, uint4 quad, uint last, uint spare) {
  const uint offsets[4] = {quad.x, quad.y, quad.z, quad.w};
#pragma unroll
  for (int n = 0; n < 4; n++) {
    const uint place = min(start + offsets[n], last);
    set_local_bits(tile, min(origin + BYTE_OF(place), spare), 1u << place % WORD_BITS);
  }
}

// This work item's share of the strikes: one list in each of its subgroup's rounds, in every slot.
INLINE void strike_piece(__local uint *tile, __local const Slot *slots, Piece piece, uint row_words,
                         __global const Round *rounds, __global const ListHead *heads, __global const uint4 *quads) {
  const uint lane = get_local_id(0) % SUBGROUP_SIZE, origin = local_origin(tile), count = slots[0].count;
  const uint last = (piece.width << BIT_BITS) - 1, spare = opaque(origin + 4 * (row_words * piece.height + lane));
#pragma unroll 1
  for (uint n = piece.first_round + get_local_id(0) / SUBGROUP_SIZE; n < piece.end_round; n += GROUP / SUBGROUP_SIZE) {
    const Round round = rounds[n];
    const ListHead head = heads[n * SUBGROUP_SIZE + lane];
    const uint first = round.first_quad + lane, middle = first + SUBGROUP_SIZE * (round.counts & 0xffff);
    const uint end = middle + SUBGROUP_SIZE * (round.counts >> 16);
#pragma unroll 1
    for (uint slot = 0; slot < count; slot++) {
      // The phase names a multiple in row 0, and whole basis vectors take that back to the corner.
      const uint phase = phase_at(head.locator, slots[slot].x, slots[slot].y);
      const uint start = HIGH(mad_wide(phase, head.prime, 1u << 31)) * ((1 << BIT_BITS) + 1) + slot * piece.width +
                         mul_hi(phase, head.factors & 0xffff) * head.back_u + mul_hi(phase, head.factors >> 16) * head.back_v;
      uint at = first;
#pragma unroll 1
      for (; at < middle; at += 2 * SUBGROUP_SIZE) {
        __global const uint4 *pair = quads + at;
        const uint4 one = pair[0], other = pair[SUBGROUP_SIZE];
        strike_inside(tile, start + 8 * origin, one);
        strike_inside(tile, start + 8 * origin, other);
      }
#pragma unroll 1
      for (; at < end; at += SUBGROUP_SIZE)
        strike_checked(tile, origin, start, quads[at], last, spare);
    }
    join_lanes();
  }
}

// Strikes the block that lies so many words and blocks from the corner that has these phases.
INLINE void strike_patterns(uint *struck, uint word, uint down, __local const uint2 *phases, __constant Pattern *patterns,
                            __global const uint4 *entries) {
#pragma unroll 2
  for (int n = 0; n < PATTERNS; n++) {
    const Pattern pattern = patterns[n];
    const uint a = mul_hi(phases[n].x + word * pattern.step, pattern.modulus);
    const uint b = mul_hi(phases[n].y + 2 * down * pattern.step, pattern.modulus);
    __global const uint4 *entry = entries + (pattern.first_entry + a * pattern.pitch + b);
    const uint4 low = entry[0], high = entry[1];
    struck[0] |= low.x, struck[1] |= low.y, struck[2] |= low.z, struck[3] |= low.w;
    struck[4] |= high.x, struck[5] |= high.y, struck[6] |= high.z, struck[7] |= high.w;
  }
}

// An entry of the list is u = step_x i + skew j, plus j times 2^16, plus the slot times 2^26.
// Its k is that of the corner, plus u x + j d step_y y + p (u^2 + d step_y^2 j^2) / 2.
INLINE Wide candidate_of(uint entry, __local const Slot *slots, const RingLaunch ring) {
  __local const Slot *slot = slots + (entry >> 26);
  const uint u = entry & 0xffff, j = entry >> 16 & 0x3ff, curve = (u * u + ring.d * ring.step_y * ring.step_y * j * j) / 2;
  const ulong x = slot->x, per_j = slot->per_j, twice_p = 2 * ring.p;
  const ulong k = mad_wide(curve, LOW(ring.p), mad_wide(u, LOW(x), mad_wide(j, LOW(per_j), slot->k)));
  const uint k_high = HIGH(k) + curve * HIGH(ring.p) + u * HIGH(x) + j * HIGH(per_j);
  const ulong low = mad_wide(LOW(k), LOW(twice_p), 1);
  const ulong high = mad_wide(k_high, LOW(twice_p), upsample(k_high * HIGH(twice_p), HIGH(low)));
  return (Wide){LOW(low), mad_wide(LOW(k), HIGH(twice_p), high)};
}

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void sweep_ring(const RingLaunch ring, const Ladder ladder, __global const Slot *restrict all_slots,
                __global const Piece *restrict pieces, __global const uint *restrict blocks,
                __global const Round *restrict rounds, __global const ListHead *restrict heads,
                __global const uint4 *restrict quads, __constant Pattern *patterns,
                __global const Locator *restrict locators, __global const uint4 *restrict entries,
                __global const uint *restrict sieved, __global uint *lists, __global uint *tiles_taken,
                __global Reports *reports) {
  __local uint tile[RING_TILE / WORD_BITS + SPARE_WORDS] __attribute__((aligned(16)));
  __local uint2 phases[MOST_SLOTS * PATTERNS];
  __local Slot slots[MOST_SLOTS];
  __local uint next_tile, listed, list_end;
  const uint thread = get_local_id(0);
  // A list is followed by room for one more entry for each work item, which is read and not used.
  const uint first_entry = get_group_id(0) * (LIST + GROUP);

  for (uint number = get_group_id(0); number < ring.tiles; number = next_tile) {
    __global const Slot *own_slots = all_slots + number * ring.slots;
    __global const Piece *piece = pieces + own_slots->piece;
    const uint count = own_slots->count, row_words = ring.slots * piece->width / WORD_BITS;
    if (thread < count) slots[thread] = own_slots[thread];
    for (uint n = thread; n < row_words * piece->height / 4; n += GROUP) ((__local uint4 *)tile)[n] = ~0u;
    for (uint n = thread; n < count * 2 * PATTERNS; n += GROUP) {
      __global const Slot *slot = own_slots + n / (2 * PATTERNS);
      const uint middle = patterns[n / 2 % PATTERNS].step / 2;
      // In the middle of its entry, a phase is safe from errors either way.
      ((__local uint *)phases)[n] = phase_at(locators[n % (2 * PATTERNS)], slot->x, slot->y) + middle;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (thread == 0) next_tile = get_num_groups(0) + atomic_inc(tiles_taken), listed = 0, list_end = LIST;
    for (uint n = thread; n < (ring.most_blocks ? 0 : count * piece->height); n += GROUP) {
      const uint slot = n / piece->height, j = n % piece->height;
      open_row(tile + j * row_words + slot * piece->width / WORD_BITS, j, slots + slot, ring);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!ring.most_blocks) strike_piece(tile, slots, *piece, row_words, rounds, heads, quads);
    // At the top of the loop below, PoCL would let the first work item's way here stand for all.
    barrier(CLK_LOCAL_MEM_FENCE);

    // A work item whose block does not fit the list keeps it for the next turn.
    uint next_block = thread;
    bool is_list_full;
    do {
      const Piece own = pieces[slots[0].piece];
      const uint stride = ring.slots * own.width / WORD_BITS;
#pragma unroll 1
      for (; next_block < slots[0].count * own.blocks; next_block += GROUP) {
        const uint slot = next_block / own.blocks, n = next_block % own.blocks;
        const uint word = blocks[own.first_block + n] & 0xffff, down = blocks[own.first_block + n] >> 16;
        uint struck[BLOCK_ROWS], survivors = 0;
        if (ring.most_blocks) {
          __global const uint *words = sieved + ((number * ring.slots + slot) * ring.most_blocks + n) * BLOCK_ROWS;
#pragma unroll
          for (int row = 0; row < BLOCK_ROWS; row++) struck[row] = words[row];
        } else {
          __local const uint *words = tile + BLOCK_ROWS * down * stride + slot * own.width / WORD_BITS + word;
#pragma unroll
          for (int row = 0; row < BLOCK_ROWS; row++) struck[row] = words[row * stride];
          strike_patterns(struck, word, down, phases + slot * PATTERNS, patterns, entries);
        }
#pragma unroll
        for (int row = 0; row < BLOCK_ROWS; row++) survivors += popcount(~struck[row]);
        uint at = atomic_add(&listed, survivors);
        if (at + survivors > LIST) {
          atomic_min(&list_end, at);
          break;
        }
        at += first_entry;
#pragma unroll
        for (int row = 0; row < BLOCK_ROWS; row++) {
          const uint first = (slot << 26) + WORD_BITS * word * ring.step_x + (BLOCK_ROWS * down + row) * (ring.skew + (1 << 16));
#pragma unroll 1
          for (uint clear = ~struck[row]; clear;) {
            const uint bit = highest_bit(clear);
            lists[at++] = first + bit * ring.step_x;
            clear ^= 1u << bit;
          }
        }
      }
      barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

      is_list_full = listed > LIST;
      const uint end = first_entry + min(listed, list_end);
      uint next_entry = lists[first_entry + thread];
#pragma unroll 1
      for (uint at = first_entry + thread; at < end; at += GROUP) {
        const uint entry = next_entry;
        next_entry = lists[at + GROUP];
        const uint check = check_word(candidate_of(entry, slots, ring), ladder);
        if (check + SLACK < ring.width + 2 * SLACK) report(reports, ring.label + number * ring.slots, lists[at]);
      }
      barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
      if (thread == 0) listed = 0, list_end = LIST;
      barrier(CLK_LOCAL_MEM_FENCE);
    } while (is_list_full);
  }
}

#endif
