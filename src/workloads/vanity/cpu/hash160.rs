//! RIPEMD-160 of SHA-256, for one message in each SIMD lane. kernels/vanity/hash160.h has the
//! same steps.

use fearless_simd::prelude::*;

/// The words of a message that may be other than zero: 33 bytes and the padding's first.
pub const MESSAGE_WORDS: usize = 9;

const SHA_START: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];

/// FIPS 180-4, section 4.2.2: the first 32 bits after the point in the cube roots of the primes.
const SHA_ROUND_CONSTANTS: [u32; 64] = [
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
];

const RIPEMD_START: [u32; 5] = [0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0];

/// For each of RIPEMD's two lines and five rounds: the constant, and the message word of each step
/// as one hex digit.
const RIPEMD_CONSTANTS: [[u32; 5]; 2] = [
    [0, 0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xa953fd4e],
    [0x50a28be6, 0x5c4dd124, 0x6d703ef3, 0x7a6d76e9, 0],
];
const RIPEMD_ORDER: [[u64; 5]; 2] = [
    [
        0x0123456789abcdef,
        0x74d1a6f3c0952eb8,
        0x3ae49f812706db5c,
        0x19ba08c4d37fe562,
        0x40597c2ae138b6fd,
    ],
    [
        0x5e7092b4d6f81a3c,
        0x6b370d5aef8c4912,
        0xf5137e69b8c2a04d,
        0x86413bf05c2d97ae,
        0xcfa4158762de039b,
    ],
];

/// For each round, the rotation that goes with each message word, as one hex digit.
const RIPEMD_ROTATIONS: [u64; 5] = [
    0xbefc5879bdef6798,
    0xcdbf6997cfbd7877,
    0xdfeb7768dedc5569,
    0xebce8655fcfe9986,
    0xfcdd9586ebcb8655,
];

/// Repeats a block for `$n` from 0 to 15. The compiler leaves so long a loop rolled, and rotations
/// and indices are fast only as constants.
macro_rules! sixteen_times {
    (|$n:ident| $step:block) => {
        sixteen_times!($n $step 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($n:ident $step:block $($value:literal)*) => {{
        $({ let $n: usize = $value; $step })*
    }};
}

/// The hash of a padded message of `bits` bits. Words are big-endian, in and out.
#[inline(always)]
pub fn hash160<S: Simd>(simd: S, message: &[S::u32s; MESSAGE_WORDS], bits: u32) -> [S::u32s; 5] {
    let mut block = [S::u32s::splat(simd, 0); 16];
    block[..MESSAGE_WORDS].copy_from_slice(message);
    block[15] += bits;
    let digest = sha256(simd, block);

    let mut block = [S::u32s::splat(simd, 0); 16];
    for i in 0..8 {
        block[i] = digest[i].swap_bytes();
    }
    block[8] += 0x80;
    block[14] += 256;
    let mut hash = ripemd160(simd, &block);
    for word in &mut hash {
        *word = word.swap_bytes();
    }
    hash
}

#[inline(always)]
fn sha256<S: Simd>(simd: S, mut w: [S::u32s; 16]) -> [S::u32s; 8] {
    let mut state = [S::u32s::splat(simd, 0); 8];
    for i in 0..8 {
        state[i] += SHA_START[i];
    }
    let right = rotate_right::<S>;
    for (turn, constants) in SHA_ROUND_CONSTANTS.as_chunks::<16>().0.iter().enumerate() {
        sixteen_times!(|n| {
            if turn > 0 {
                let (x, y) = (w[(n + 1) % 16], w[(n + 14) % 16]);
                w[n] += w[(n + 9) % 16]
                    + (right(x, 7) ^ right(x, 18) ^ (x >> 3))
                    + (right(y, 17) ^ right(y, 19) ^ (y >> 10));
            }
            let [a, b, c, d, e, f, g, h] = state;
            let (choice, majority) = (g ^ (e & (f ^ g)), b ^ ((a ^ b) & (b ^ c)));
            let t = h + w[n] + constants[n] + choice + (right(e, 6) ^ right(e, 11) ^ right(e, 25));
            let new = t + majority + (right(a, 2) ^ right(a, 13) ^ right(a, 22));
            state = [new, a, b, c, d + t, e, f, g];
        });
    }
    for i in 0..8 {
        state[i] += SHA_START[i];
    }
    state
}

/// Words are little-endian, in and out.
#[inline(always)]
fn ripemd160<S: Simd>(simd: S, block: &[S::u32s; 16]) -> [S::u32s; 5] {
    let mut hash = [S::u32s::splat(simd, 0); 5];
    for i in 0..5 {
        hash[i] += RIPEMD_START[i];
    }
    let mut lines = [hash; 2];
    ripemd_round::<S, 0>(&mut lines, block);
    ripemd_round::<S, 1>(&mut lines, block);
    ripemd_round::<S, 2>(&mut lines, block);
    ripemd_round::<S, 3>(&mut lines, block);
    ripemd_round::<S, 4>(&mut lines, block);
    for i in 0..5 {
        hash[i] = lines[0][(i + 2) % 5] + lines[1][(i + 3) % 5] + RIPEMD_START[(i + 1) % 5];
    }
    hash
}

/// The two lines take turns, as each step waits for the one before it in its line.
#[inline(always)]
fn ripemd_round<S: Simd, const ROUND: usize>(lines: &mut [[S::u32s; 5]; 2], block: &[S::u32s; 16]) {
    sixteen_times!(|n| {
        lines[0] = ripemd_step::<S, ROUND, 0>(lines[0], block, n);
        lines[1] = ripemd_step::<S, ROUND, 1>(lines[1], block, n);
    });
}

#[inline(always)]
fn ripemd_step<S: Simd, const ROUND: usize, const LINE: usize>(
    [a, b, c, d, e]: [S::u32s; 5],
    block: &[S::u32s; 16],
    step: usize,
) -> [S::u32s; 5] {
    let mixed = match const { if LINE == 0 { ROUND } else { 4 - ROUND } } {
        0 => b ^ c ^ d,
        1 => d ^ (b & (c ^ d)),
        2 => (b | !c) ^ d,
        3 => c ^ (d & (b ^ c)),
        _ => b ^ (c | !d),
    };
    let word = hex_digit(RIPEMD_ORDER[LINE][ROUND], step);
    let rotation = hex_digit(RIPEMD_ROTATIONS[ROUND], word) as u32;
    let sum = a + (block[word] + RIPEMD_CONSTANTS[LINE][ROUND]) + mixed;
    [e, rotate_right::<S>(sum, 32 - rotation) + e, b, rotate_right::<S>(c, 22), d]
}

/// The digit at a place from the left.
#[inline(always)]
fn hex_digit(digits: u64, place: usize) -> usize {
    (digits >> (60 - 4 * place)) as usize & 15
}

#[inline(always)]
fn rotate_right<S: Simd>(word: S::u32s, by: u32) -> S::u32s {
    (word >> by) | (word << (32 - by))
}
