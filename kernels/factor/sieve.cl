// Strikes the candidates q + i * step that a small prime divides. A set bit is a struck candidate.
//
// Set by the host:
//   TILE    candidates in a tile, whose bits a group holds in local memory
//   GROUP   work items in a group, a multiple of SUBGROUP_SIZE
//
// Primes count from 13; the classes take care of smaller ones. Near primes are struck tile by
// tile in local memory. Far primes hit a tile too seldom for that, and go straight to a global
// bitmap that stays in the cache.

#define TILE_WORDS (TILE / WORD_BITS)
#define SPARE_WORDS SUBGROUP_SIZE  // after the tile: one for each lane to strike when it has nothing to strike
#define DENSE 256                  // the primes to 1,657, each struck by a whole subgroup

// Consecutive candidates of one class, which start a new tile.
// Mirrors `Progression` in arguments.rs.
typedef struct {
  uint q[3];        // the first candidate, low word first
  uint length;      // below 2^28
  uint first_tile;  // in the segment
  uint far_first;   // this progression's far primes, in the segment's list of all progressions' far primes
  uint far_end;
  uint near_count;  // every prime in use is below q, so none strikes itself
  uint first_phase;   // where the near primes' phases lie
  uint unused[3];
} __attribute__((aligned(16))) Progression;

// A prime's phase is the distance to its next multiple as a fraction of the prime, in units of
// 2^-32. It may be too great, by less than 2^32 / prime: the distance still comes out exactly.

// A prime, and the factor that turns a candidate into its phase.
typedef struct { uint prime, factor; } __attribute__((aligned(8))) Root;

// A near prime, and what a tile adds to its phase, rounded up.
typedef struct { uint prime, per_tile; } __attribute__((aligned(8))) Stride;

// t / 2^32 modulo a prime below 2^30. For t <= 2^32 prime, it is below 2 prime.
INLINE uint divide_word(ulong t, uint prime, uint inverse) {
  return mad_wide((uint)t * inverse, prime, t) >> 32;
}

// Three words / 2^96 modulo a prime, at most prime + 1.
INLINE uint divide_words(uint low, uint middle, uint high, uint prime, uint inverse) {
  const uint first = divide_word(low, prime, inverse);
  const uint second = divide_word((ulong)first + middle, prime, inverse);
  return divide_word((ulong)second + high, prime, inverse);
}

#if !RINGS
// Finds each prime's factor, -2^160 / step, by Fermat's little theorem.
__kernel void find_roots(__global const uint *primes, uint count, uint near_count, ulong step,
                         __global Root *roots, __global Stride *strides) {
  const uint n = get_global_id(0);
  if (n >= count) return;
  // The exponent divides the step and no candidate. The prime before it stands in.
  const uint prime = primes[step == 2UL * 4620 * primes[n] ? n - 1 : n];
  const uint inverse = negated_inverse(prime);
  const uint base = divide_words(step, step >> 32, 0, prime, inverse);
  uint power = base;
  for (uint bit = 0x40000000u >> clz(prime - 2); bit; bit >>= 1) {
    power = divide_word((ulong)power * power, prime, inverse);
    if ((prime - 2) & bit) power = divide_word((ulong)power * base, prime, inverse);
  }
  roots[n] = (Root){prime, 2 * prime - power};
  if (n < near_count) strides[n] = (Stride){prime, -LOW(((ulong)TILE << 32) / prime)};
}
#endif

// The phase at a progression's start, too great by at most 2. If r is the distance times 2^32 modulo the
// prime, Montgomery's multiplier for r is that product over the prime, less r / prime.
INLINE uint locate(Root root, __global const Progression *progression) {
  const uint inverse = negated_inverse(root.prime);
  const uint q = divide_words(progression->q[0], progression->q[1], progression->q[2], root.prime, inverse);
  return divide_word((ulong)q * root.factor, root.prime, inverse) * inverse + 2;
}

// The index of the first multiple in a progression's tile. Each tile adds up to 1 to the phase's excess,
// so it is right for 4,000 tiles and primes below 2^20.
INLINE uint first_in(uint tile, Stride stride, uint phase) { return mul_hi(phase + tile * stride.per_tile, stride.prime); }

// A lane takes one multiple in SUBGROUP_SIZE. That is also WORD_BITS, so its bit in a word is fixed.
INLINE void strike_dense(__local uint *tile, uint origin, uint words, uint prime, uint first) {
  const uint lane = get_local_id(0) % SUBGROUP_SIZE, at = first + lane * prime, bit = 1u << at % WORD_BITS;
  const uint end = origin + 4 * words, spare = end + 4 * lane, stride = opaque(4 * prime);
#pragma unroll 1
  for (uint place = origin + at / WORD_BITS * 4; place < end;) {
#pragma unroll
    for (int j = 0; j < 4; j++) {
      set_local_bits(tile, place, bit);
      place = min(place + stride, spare);
    }
  }
}

// A lane takes four neighbouring primes, which have about as many multiples.
INLINE void strike_four(__local uint *tile, uint origin, uint words, uint4 primes, uint4 firsts) {
  const uint spare = 8 * origin + WORD_BITS * (words + get_local_id(0) % SUBGROUP_SIZE);
  const uint strides[4] = {primes.x, primes.y, primes.z, primes.w};
  uint at[4] = {firsts.x, firsts.y, firsts.z, firsts.w};
#pragma unroll
  for (int j = 0; j < 4; j++) {
    at[j] = min(at[j] + 8 * origin, spare);
    set_local_bits(tile, at[j] / WORD_BITS * 4, 1u << at[j] % WORD_BITS);
  }
#pragma unroll 1
  for (uint least = strides[0]; least < WORD_BITS * words; least += strides[0]) {
#pragma unroll
    for (int j = 0; j < 4; j++) {
      at[j] = min(at[j] + strides[j], spare);
      set_local_bits(tile, at[j] / WORD_BITS * 4, 1u << at[j] % WORD_BITS);
    }
  }
}

// This work item's share of the near primes, in tile `number` of its progression. Past DENSE they come
// 128 at a time, four for each lane of a subgroup, and their phases start at a multiple of 4.
INLINE void strike_near(__local uint *tile, uint words, uint number, __global const Stride *strides,
                        __global const uint *phases, uint count) {
  const uint thread = get_local_id(0), origin = local_origin(tile);
#pragma unroll 1
  for (uint n = thread / SUBGROUP_SIZE; n < min(count, (uint)DENSE); n += GROUP / SUBGROUP_SIZE) {
    strike_dense(tile, origin, words, strides[n].prime, first_in(number, strides[n], phases[n]));
    join_lanes();
  }
#pragma unroll 1
  for (uint n = DENSE / 4 + thread; n < count / 4; n += GROUP) {
    const uint4 a = ((__global const uint4 *)strides)[2 * n], b = ((__global const uint4 *)strides)[2 * n + 1];
    const uint4 phase = ((__global const uint4 *)phases)[n];
    strike_four(tile, origin, words, (uint4)(a.x, a.z, b.x, b.z),
                (uint4)(first_in(number, (Stride){a.x, a.y}, phase.x), first_in(number, (Stride){a.z, a.w}, phase.y),
                        first_in(number, (Stride){b.x, b.y}, phase.z), first_in(number, (Stride){b.z, b.w}, phase.w)));
    join_lanes();
  }
}
