// Montgomery's method on three full words with R = 2^96, for devices whose wide multiply-add takes
// and gives a carry. It computes 2^-p, which needs no division to start.
//
// Set by the host:
//   FOLDS   2 for q < 2^91, or 1 for q < 2^92.
//
// Products at even and at odd words are summed apart, so each lands on a whole 64-bit pair. Of the
// three words to remove, the first FOLDS are folded: word * 2^-32 mod q takes their place, which
// saves a multiplication. The others are cancelled by a multiple of q. A step gives
// x' < 2 (x^2 / R + FOLDS q + q / 2^31), which keeps x < 4 FOLDS q < 2^94 (docs/arithmetic.md).
// For q < 2^88 its steps may be PAIRED, which keeps x < 17 q.

typedef struct {
  uint3 words;
  uint3 fold;  // 2^-32 mod q
  uint inverse;
  // A zero that the compiler cannot see through. With a plain one, NVIDIA's puts moves on the busy
  // multiplier in each step, which costs 7%.
  uint zero;
} Modulus;

typedef uint3 Residue;

// x^2 / R modulo q; or x / R, if not `squares`. Each pair is named for its low word.
INLINE uint3 reduce(uint3 x, Modulus q, bool squares) {
  // The top bit of z is clear. As funnel shifts, these stay off the busy multiplier.
  const uint y2 = funnel_left(x.y, x.z, 1), z2 = funnel_left(x.z, x.z, 1);
  const uint yz2 = funnel_left(x.z, x.y, 1);
  uint none = 0, carries5 = 0;  // the bound on x leaves no carry for `none`

  const ulong at0 = squares ? mad_wide(x.x, x.x, 0) : x.x;
  ulong at1 = squares ? mad_wide(x.x, y2, upsample(q.zero, opaque(HIGH(at0)))) : x.y;
  ulong at3 = squares ? mad_wide(x.y, z2, 0) : 0, at4 = 0;
  mad_pair(&at1, &at3, &none, LOW(at0), q.fold.x, LOW(at0), q.fold.z);
  const uint second = LOW(at1) * (FOLDS == 2 ? 1 : q.inverse);
  if (FOLDS == 1) mad_pair(&at1, &at3, &none, second, q.words.x, second, q.words.z);

  ulong at2 = squares ? mad_wide(x.y, x.y, upsample(q.zero, opaque(HIGH(at1)))) : (ulong)x.z + HIGH(at1);
  uint word4 = HIGH(at3);
  mad_carry(&at2, &word4, LOW(at0), q.fold.y);
  if (FOLDS == 1) mad_carry(&at2, &word4, second, q.words.y);
  at3 = upsample(word4, LOW(at3));
  if (squares) mad_pair(&at2, &at4, &none, x.x, yz2, x.z, x.z);
  if (FOLDS == 2) {
    mad_pair(&at2, &at4, &none, second, q.fold.x, second, q.fold.z);
    mad_carry(&at3, &carries5, second, q.fold.y);
  }

  const uint third = LOW(at2) * q.inverse;
  mad_pair(&at2, &at4, &none, third, q.words.x, third, q.words.z);
  mad_carry(&at3, &carries5, third, q.words.y);
  return add_three(&none, (uint3)(HIGH(at2), LOW(at4), HIGH(at4)), (uint3)(LOW(at3), HIGH(at3), carries5));
}

INLINE Residue square(Residue x, Modulus q, Step step) {
  const uint3 y = reduce(x, q, true);
  const uint by = step.doubles;
  return (uint3)(y.x << by, funnel_left(y.y, y.x, by), funnel_left(y.z, y.y, by));
}

INLINE Modulus modulus(Wide q, uint inverse) {
  const uint3 words = words_of(q);
  return (Modulus){words, fold_of(words, inverse), inverse, words.z >> 31};
}

// The host keeps the power below R. The first step is its reduction alone.
INLINE Residue first_power(Modulus q, Start start) { return reduce(power_of_two(start.bits), q, false); }

INLINE uint low_word(Residue x) { return x.x; }
