// What every test of a candidate q shares. A test raises 2 to the power p or -p modulo q by
// squaring and doubling. Each arithmetic defines the types Modulus and Residue, and:
//   modulus(q, -1/q mod 2^32)
//   first_power(modulus, start)    the residue that the ladder starts from
//   square(x, modulus, step)       one step
//   low_word(x)                    of some x + t q, with |t| <= SLACK

#define WORD_BITS 32
#define LOW(pair) ((uint)(pair))
#define HIGH(pair) ((uint)((pair) >> 32))

// A number below 2^96.
typedef struct {
  uint low;
  ulong high;
} Wide;

// A ladder starts from 2^bits; or from 2^(bits + 48) if it `is_long`, which only the hybrid's can be.
typedef struct { uint bits, is_long; } Start;

// Adding this fp64 number to one below 2^(bit + 51) rounds that to a multiple of 2^bit, and leaves
// the count of those multiples in the low word.
#define ROUNDER_BITS(bit) (0x4338000000000000UL + ((ulong)(bit) << 52))

// How often a step doubles after squaring, in the forms that the arithmetics use. The host works
// them out, or the compiler would keep each step's in a register.
typedef struct {
  uint doubles;   // 0 or 1; up to 3 where steps are PAIRED
  ulong scale;    // the bits of the fp64 number 2^(doubles - 32)
  ulong rounder;  // ROUNDER_BITS(32 - doubles)
} Step;

#define STEP(doubles) ((Step){doubles, (ulong)(1023 - 32 + (doubles)) << 52, ROUNDER_BITS(32 - (doubles))})

// -1/n mod 2^32, for an odd n. The seed has 5 good bits, and each Newton step doubles them.
INLINE uint negated_inverse(uint n) {
  uint inverse = (-3 * n) ^ 2, error = 1 + n * inverse;
  inverse += inverse * error, error *= error;
  inverse += inverse * error, error *= error;
  return inverse + inverse * error;
}

INLINE uint3 words_of(Wide n) { return (uint3)(n.low, LOW(n.high), HIGH(n.high)); }

// 2^bits, for bits below 96.
INLINE uint3 power_of_two(uint bits) {
  return (uint3)(shift_left_or_zero(1, bits), shift_left_or_zero(1, bits - 32), shift_left_or_zero(1, bits - 64));
}

// 2^-32 mod q, which is (1 + inverse q) / 2^32.
INLINE uint3 fold_of(uint3 q, uint inverse) {
  const ulong low = mad_wide(inverse, q.y, HIGH(mad_wide(inverse, q.x, 1)));
  const ulong high = mad_wide(inverse, q.z, HIGH(low));
  return (uint3)(LOW(low), LOW(high), HIGH(high));
}
