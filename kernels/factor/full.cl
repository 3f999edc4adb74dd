// Montgomery's method on three words with no bit to spare, for any q < 2^96 = R. It computes 2^-p.
//
// As in words.cl, products at even and at odd words are summed apart. Here every carry is kept, and
// x < q throughout: the reduction and the doubling each give less than 2 q, and q is then taken off.

typedef struct {
  uint3 words;
  uint3 complement;  // R - q
  uint inverse;
} Modulus;

typedef uint3 Residue;

// x + carry * R modulo q, for a sum below 2 q.
INLINE uint3 below_modulus(uint3 x, uint carry, Modulus q) {
  const uint3 less = add_three(&carry, x, q.complement);
  return carry != 0 ? less : x;
}

// x^2 / R modulo q; or x / R, if not `squares`. Each pair is named for its low word.
INLINE uint3 reduce(uint3 x, Modulus q, bool squares) {
  // Twice y and z make three words. `top` is all ones if the last of them is 1.
  const uint y2 = x.y << 1, z2 = x.z << 1, yz2 = funnel_left(x.z, x.y, 1), top = (int)x.z >> 31;
  uint carries2 = 0, carries4 = 0, carries5 = 0, carries6 = 0;

  ulong at0 = squares ? mad_wide(x.x, x.x, 0) : x.x;
  const uint first = LOW(at0) * q.inverse;
  mad_carry(&at0, &carries2, first, q.words.x);

  // As y2 is even, its product leaves room for the carry.
  ulong at1 = mad_wide(squares ? x.x : 1, squares ? y2 : x.y, upsample(carries2, HIGH(at0)));
  ulong at3 = squares ? upsample(x.y & top, x.x & top) : 0;
  mad_pair(&at1, &at3, &carries5, first, q.words.y, squares ? x.y : 0, z2);
  const uint second = LOW(at1) * q.inverse;
  mad_pair(&at1, &at3, &carries5, second, q.words.x, second, q.words.z);

  ulong at2 = mad_wide(squares ? x.y : 1, squares ? x.y : x.z, HIGH(at1));
  mad_carry(&at2, &carries4, first, q.words.z);
  mad_carry(&at2, &carries4, second, q.words.y);
  ulong at4 = carries4;
  uint none = 0;
  if (squares) mad_pair(&at2, &at4, &none, x.x, yz2, x.z, x.z);
  const uint third = LOW(at2) * q.inverse;
  mad_pair(&at2, &at4, &carries6, third, q.words.x, third, q.words.z);
  mad_carry(&at3, &carries5, third, q.words.y);

  const uint3 y = add_three(&carries6, (uint3)(HIGH(at2), LOW(at4), HIGH(at4)), (uint3)(LOW(at3), HIGH(at3), carries5));
  return below_modulus(y, carries6, q);
}

INLINE Residue square(Residue x, Modulus q, Step step) {
  const uint3 y = reduce(x, q, true);
  if (!step.doubles) return y;
  uint carry = 0;
  const uint3 twice = add_three(&carry, y, y);
  return below_modulus(twice, carry, q);
}

INLINE Modulus modulus(Wide q, uint inverse) {
  const uint3 words = words_of(q);
  return (Modulus){words, (uint3)(opaque(-words.x), ~words.y, ~words.z), inverse};
}

// The host keeps the power below R. The first step is its reduction alone.
INLINE Residue first_power(Modulus q, Start start) { return reduce(power_of_two(start.bits), q, false); }

INLINE uint low_word(Residue x) { return x.x; }
