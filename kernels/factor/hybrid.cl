// The test on the fp64 and integer units at once. It computes 2^p.
//
// Set by the host:
//   WIDE   0 for q < 2^79, or 1 for q < 2^81, which takes two more instructions a step.
//
// x = H + l, where l is its signed low word and H, a multiple of 2^32, is held in fp64. The top of
// x^2 goes by an fp64 quotient k, and the bottom by one Montgomery word m:
//   x' = (x^2 + m q - k q) / 2^32.
// The integers give l' exactly, so the fp64 side need only get x' - l' near enough to round to H',
// and no rounding error is carried. docs/arithmetic.md bounds that error, and |x| by 1.1 q.

#define ROUNDER(bit) as_double(ROUNDER_BITS(bit))
#define LOW_WORD(number) ((uint)as_ulong(number))

// H is rounded to a multiple of 2^GRID. The finer grid allows half the error, but counts H twice
// over, as its product with l needs.
#define GRID (31 + WIDE)

typedef struct {
  double head, tail;  // q = head + tail exactly, where head is q rounded
  double recip;       // 1 / head
  uint minus_low, inverse;
  uint fold;  // the low word of 2^-32 mod q
} Modulus;

typedef struct {
  double rough;  // less than 2^(GRID - 1) from H
  double tail;   // l
  int low;       // l
} Residue;

// The residue that is nearly sum * scale, and has this low word.
INLINE Residue residue(double sum, double scale, int low) {
  const double tail = low;
  return (Residue){fma(sum, scale, -tail), tail, low};
}

INLINE Residue square(Residue x, Modulus q, Step step) {
  // Doubling before the quotient is taken halves the bound on x.
  const uint early = WIDE ? step.doubles : 0, late = step.doubles - early;
  const double rounded = x.rough + ROUNDER(GRID), head = rounded - ROUNDER(GRID);
  const long l_squared = (long)x.low * x.low;
  const ulong m = mad_wide(LOW(l_squared), q.inverse, 0);

  const double rest = fma(fma(head, 2.0, x.tail), x.tail, LOW(m) * q.head);
  const double product = fma(head, head, rest);  // x^2 + m q, rounded
  const double rounder = WIDE ? as_double(step.rounder) : ROUNDER(32);
  const double quotient = fma(product, q.recip, rounder), k = quotient - rounder;
  // `product` is taken from H^2 and given to -k q, so that neither sum holds a large term.
  const double sum = fma(-k, q.head, product) + fma(-k, q.tail, fma(head, head, -product) + rest);

  // For the low word w of l^2, (w + LOW(m) q) / 2^32 = w fold - HIGH(m) q.
  const uint above = HIGH(l_squared) + (LOW_WORD(rounded) << WIDE) * x.low + LOW(l_squared) * q.fold;
  const uint low = (above << early) + (LOW_WORD(quotient) + (HIGH(m) << early)) * q.minus_low;
  return residue(sum, as_double(step.scale), low << late);
}

INLINE Modulus modulus(Wide q, uint inverse) {
  const double upper = q.high, lower = q.low;
  const double head = fma(upper, 0x1p32, lower), tail = fma(upper, 0x1p32, -head) + lower;
  return (Modulus){head, tail, reciprocal(head), opaque(-q.low), inverse, fold_of(words_of(q), inverse).x};
}

// The host keeps 2^start.bits below 2^48 q, so that the quotient is good to its last unit.
INLINE Residue first_power(Modulus q, Start start) {
  const double power = as_double((ulong)(1023 + start.bits) << 52);
  double quotient = fma(power, q.recip, ROUNDER(0)), k = quotient - ROUNDER(0);
  const uint low = power_of_two(start.bits).x + LOW_WORD(quotient) * q.minus_low;
  const Residue x = residue(fma(-k, q.tail, fma(-k, q.head, power)), 1.0, low);
  if (!start.is_long) return x;

  // 48 more bits cost under half a step, and often save one.
  const double head = x.rough + ROUNDER(GRID) - ROUNDER(GRID);
  quotient = fma(head + x.tail, q.recip, ROUNDER(-48)), k = quotient - ROUNDER(-48);
  return residue(fma(-k, q.head, head) + fma(-k, q.tail, x.tail), 0x1p48, LOW_WORD(quotient) * q.minus_low);
}

INLINE uint low_word(Residue x) { return x.low; }
