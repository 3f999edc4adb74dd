// Raises 2 to the power p or -p modulo one candidate, with the arithmetic that comes before this
// file. The ladder is the list of its squarings, and of the doublings that follow some of them.
//
// Set by the host:
//   UNROLL    steps to unroll: 16, or 1 where compiling costs more than it saves
//   PAIRED    1: the first of two steps leaves its doubling to the second, which saves its shifts

// The steps come in blocks of 16, 8, 4, 4, 2 and 1, each taken or not. One program so serves
// every exponent, and each step still reads its constants from a fixed place.
#define SLOTS 35

// Mirrors `LadderTable` in arguments.rs.
typedef struct {
  Start start;
  uint blocks;  // bit n: whether block n is taken
  uint target;  // the power's low word for a factor: 1, or -1 for a Wagstaff number
  uint doubles[SLOTS], unused;
  ulong scales[SLOTS], rounders[SLOTS];
} Ladder;

#define PRAGMA(text) _Pragma(#text)
#define UNROLLED(count) PRAGMA(unroll count)
#define DOUBLES(slot, count) (PAIRED && count > 1 && slot % 2 == 0 ? 0 : ladder.doubles[slot])
#define BLOCK(block, first, count)                                        \
  if (ladder.blocks >> block & 1)                                         \
    UNROLLED(UNROLL) for (int slot = first; slot < first + count; slot++) \
      x = square(x, q, (Step){DOUBLES(slot, count), ladder.scales[slot], ladder.rounders[slot]});

// (x - target) / q modulo 2^32: within SLACK of 0 for a factor, and otherwise as good as random.
INLINE uint check_word(Wide candidate, const Ladder ladder) {
  const Modulus q = modulus(candidate, negated_inverse(candidate.low));
  Residue x = first_power(q, ladder.start);
  BLOCK(0, 0, 16)
  BLOCK(1, 16, 8)
  BLOCK(2, 24, 4)
  BLOCK(3, 28, 4)
  BLOCK(4, 32, 2)
  BLOCK(5, 34, 1)
  // As p is odd, the last step doubles.
  return (ladder.target - low_word(square(x, q, STEP(1)))) * q.inverse;
}
