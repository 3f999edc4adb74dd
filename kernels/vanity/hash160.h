// RIPEMD-160 of SHA-256, for a message of one block. src/workloads/vanity/cpu/hash160.rs has the
// same steps.
//
// On NVIDIA the units that shift and do logic are the limit. They rotate and add in one instruction,
// so each sum of three rotations has one taken outside, and the multiplier does the other additions.

// Unrolled, the tables and the zeros of the padding become constants. A processor's compiler takes
// many seconds over that.
#if ON_GPU
#define EACH_STEP _Pragma("unroll")
#else
#define EACH_STEP _Pragma("unroll 1")
#endif

__constant uint SHA_START[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};

// FIPS 180-4, section 4.2.2: the first 32 bits after the point in the cube roots of the primes.
__constant uint SHA_ROUND_CONSTANTS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

__constant uint RIPEMD_START[5] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};

// For each of RIPEMD's two lines and five rounds: the constant, and the message word of each step as
// one hex digit.
__constant uint RIPEMD_CONSTANTS[2][5] = {{0, 0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xa953fd4e},
                                          {0x50a28be6, 0x5c4dd124, 0x6d703ef3, 0x7a6d76e9, 0}};
__constant ulong RIPEMD_ORDER[2][5] = {
    {0x0123456789abcdef, 0x74d1a6f3c0952eb8, 0x3ae49f812706db5c, 0x19ba08c4d37fe562, 0x40597c2ae138b6fd},
    {0x5e7092b4d6f81a3c, 0x6b370d5aef8c4912, 0xf5137e69b8c2a04d, 0x86413bf05c2d97ae, 0xcfa4158762de039b}};

// For each round, the rotation that goes with each message word, as one hex digit.
__constant ulong RIPEMD_ROTATIONS[5] = {0xbefc5879bdef6798, 0xcdbf6997cfbd7877, 0xdfeb7768dedc5569, 0xebce8655fcfe9986,
                                        0xfcdd9586ebcb8655};

// The digit at a place from the left.
INLINE uint hex_digit(ulong digits, uint place) { return digits >> (60 - 4 * place) & 15; }

INLINE uint rotate_right(uint word, uint by) { return word >> by | word << (32 - by); }

// Where a term may be a constant the addition is left to the compiler, which folds it.
INLINE uint add(uint x, uint y, bool has_constant) {
  return MULTIPLIER_ADDS && !has_constant ? add_on_multiplier(x, y) : x + y;
}

// Turns the block `w` into its digest, in the first eight words.
INLINE void sha256(uint *w) {
  uint a = SHA_START[0], b = SHA_START[1], c = SHA_START[2], d = SHA_START[3];
  uint e = SHA_START[4], f = SHA_START[5], g = SHA_START[6], h = SHA_START[7];
  EACH_STEP
  for (uint n = 0; n < 64; n++) {
    if (n >= 16) {
      const uint x = w[(n + 1) % 16], y = w[(n + 14) % 16];
      // The padding's words, from 9 at the latest to 15, are constants.
      uint sum = add(w[n % 16], w[(n + 9) % 16], n < 32);
      sum = add(sum, rotate_right(x, 7) ^ rotate_right(x, 18) ^ x >> 3, n < 31);
      w[n % 16] = add(sum, rotate_right(y, 17) ^ rotate_right(y, 19) ^ y >> 10, n < 24);
    }
    uint t = add(w[n % 16] + SHA_ROUND_CONSTANTS[n], h, n < 16);
    t = add(t, choose_bits(e, f, g), n < 2);
    t += rotate_right(e ^ rotate_right(e, 5) ^ rotate_right(e, 19), 6);
    h = g, g = f, f = e, e = add(d, t, n < 4);
    t = add(t, (a & b) | (c & (a | b)), n < 2);
    t += rotate_right(a ^ rotate_right(a, 11) ^ rotate_right(a, 20), 2);
    d = c, c = b, b = a, a = t;
  }
  const uint state[8] = {a, b, c, d, e, f, g, h};
#pragma unroll
  for (int i = 0; i < 8; i++) w[i] = state[i] + SHA_START[i];
}

// One step of one line, on its five words `v`.
INLINE void ripemd_step(uint *v, const uint *block, uint line, uint step) {
  const uint round = step / 16, word = hex_digit(RIPEMD_ORDER[line][round], step % 16);
  const uint b = v[1], c = v[2], d = v[3], function = line ? 4 - round : round;
  const uint mixed = function == 0   ? b ^ c ^ d
                     : function == 1 ? choose_bits(b, c, d)
                     : function == 2 ? (b | ~c) ^ d
                     : function == 3 ? choose_bits(d, b, c)
                                     : b ^ (c | ~d);
  // The five starting words are constants, and so is the padding from word 8 on.
  uint sum = add(block[word] + RIPEMD_CONSTANTS[line][round], v[0], step < 5 || word >= 8);
  sum = add(sum, mixed, step < 5);
  const uint next = rotate_right(sum, 32 - hex_digit(RIPEMD_ROTATIONS[round], word)) + v[4];
  v[0] = v[4], v[4] = d, v[3] = rotate_right(c, 22), v[2] = b, v[1] = next;
}

// `block` has big-endian words: a message of `length` bytes, the padding's first byte, and zeros.
// The whole group must make the call.
INLINE Address hash160(uint *block, uint length) {
#if ON_GPU
  // The code outgrows the nearest instruction caches. Kept in step, a group fetches it once.
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  block[15] = 8 * length;
  sha256(block);
  uint digest[16] = {0, 0, 0, 0, 0, 0, 0, 0, 0x80, 0, 0, 0, 0, 0, 256, 0}, left[5], right[5];
#pragma unroll
  for (int i = 0; i < 8; i++) digest[i] = swap_bytes(block[i]);
#pragma unroll
  for (int i = 0; i < 5; i++) left[i] = right[i] = RIPEMD_START[i];
  EACH_STEP
  for (uint step = 0; step < 80; step++) ripemd_step(left, digest, 0, step), ripemd_step(right, digest, 1, step);
  Address hash;
#pragma unroll
  for (int i = 0; i < 5; i++) hash.w[i] = swap_bytes(RIPEMD_START[(i + 1) % 5] + left[(i + 2) % 5] + right[(i + 3) % 5]);
  return hash;
}
