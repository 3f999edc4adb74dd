// Montgomery's method on 30-bit limbs in 64-bit columns, so that nothing needs a carry flag.
// It computes 2^-p, which needs no division to start.
//
// Set by the host:
//   LIMBS   3 or 4. With R = 2^(30 LIMBS), it is right for q <= R / 8.
//
// A step gives x' < 2 x^2 / R + q, so x < 2 q is kept. A column holds at most 2 LIMBS units of
// 2^60 from the square and LIMBS from the reduction, and a carry below 2^34: under 2^64.

#define LIMB_BITS 30
#define LIMB_MASK ((1u << LIMB_BITS) - 1)
#define COLUMNS (2 * LIMBS - 1)

typedef struct { uint limb[LIMBS]; } Residue;
typedef struct { uint limb[LIMBS], inverse; } Modulus;
typedef struct { ulong column[COLUMNS]; } Columns;

// c / R modulo q.
INLINE Residue reduce(Columns c, Modulus q) {
#pragma unroll
  for (int i = 0; i < LIMBS; i++) {
    const uint m = (uint)c.column[i] * q.inverse & LIMB_MASK;
#pragma unroll
    for (int j = 0; j < LIMBS; j++) c.column[i + j] = mad_wide(m, q.limb[j], c.column[i + j]);
    c.column[i + 1] += c.column[i] >> LIMB_BITS;
  }
  Residue x;
#pragma unroll
  for (int i = LIMBS; i < COLUMNS; i++) {
    x.limb[i - LIMBS] = c.column[i] & LIMB_MASK;
    if (i + 1 < COLUMNS) c.column[i + 1] += c.column[i] >> LIMB_BITS;
  }
  x.limb[LIMBS - 1] = c.column[COLUMNS - 1] >> LIMB_BITS;
  return x;
}

INLINE Residue square(Residue x, Modulus q, Step step) {
  Columns c = {{0}};
#pragma unroll
  for (int i = 0; i < LIMBS; i++)
#pragma unroll
    for (int j = i; j < LIMBS; j++)
      c.column[i + j] = mad_wide(x.limb[i] << (i < j), x.limb[j] << step.doubles, c.column[i + j]);
  return reduce(c, q);
}

INLINE Modulus modulus(Wide q, uint inverse) {
  Modulus m = {{q.low & LIMB_MASK, (q.high << 2 | q.low >> LIMB_BITS) & LIMB_MASK}, inverse};
#pragma unroll
  for (int i = 2; i < LIMBS; i++) m.limb[i] = q.high >> (LIMB_BITS * i - 32) & LIMB_MASK;
  return m;
}

// The host keeps the power below R. The first step is its reduction alone.
INLINE Residue first_power(Modulus q, Start start) {
  Columns power = {{0}};
#pragma unroll
  for (int i = 0; i < LIMBS; i++)
    power.column[i] = i == start.bits / LIMB_BITS ? 1u << start.bits % LIMB_BITS : 0;
  return reduce(power, q);
}

INLINE uint low_word(Residue x) { return x.limb[0] + (x.limb[1] << LIMB_BITS); }
