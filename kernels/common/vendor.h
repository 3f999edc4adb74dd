// Everything that differs between vendors. The host puts this file before every program.
// Each primitive has a portable form with the same result, which is the one that CI runs.
//
// Set by the host:
//   NVIDIA         the compute capability times ten, such as 90; only on NVIDIA's own driver
//   PORTABLE       defined for --portable, which takes the portable form of everything
//   FP64           defined if the device has cl_khr_fp64
//   SUBGROUP_SIZE  32: the neighbouring work items, or lanes, that shuffle words among themselves
//
// Other files never ask for a vendor, but for these, each 0 or 1:
//   HAS_SHUFFLE     a shuffle is an instruction, and a subgroup's lanes run in step
//   HAS_CARRY_FLAG  the long additions and products below use a carry flag

#ifdef NVIDIA
#define HAS_SHUFFLE 1
#define HAS_CARRY_FLAG 1
#else
#define HAS_SHUFFLE 0
#define HAS_CARRY_FLAG 0
#endif

// Other makers' cards are told by their compilers' own macros.
#if defined(__AMDGCN__) && defined(__has_builtin) && !defined(PORTABLE)
#if __has_builtin(__builtin_amdgcn_alignbit)
#define AMD
#define ANY_CONSTANT(a, b, c) (__builtin_constant_p(a) || __builtin_constant_p(b) || __builtin_constant_p(c))
#if defined(__GFX10__) || defined(__GFX11__) || defined(__GFX12__)
#define RDNA
#endif
#endif
#endif
// Intel's GPUs with matrix units, from Arc on, also have a rotation and any logic of three operands.
#if defined(cl_intel_subgroup_matrix_multiply_accumulate) && !defined(PORTABLE)
#define ARC
#endif

#ifdef FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#pragma OPENCL FP_CONTRACT OFF

#define INLINE static inline __attribute__((always_inline))

// a * b + c, modulo 2^64.
INLINE ulong mad_wide(uint a, uint b, ulong c) {
#ifdef NVIDIA
  // As a carry chain: from mad.wide the assembler makes separate adds, 22% slower.
  uint low = c, high = c >> 32;
  asm("{ .reg .u32 t; mad.lo.cc.u32 t, %2, %3, %0; madc.hi.u32 %1, %2, %3, %1; mov.u32 %0, t; }"
      : "+r"(low), "+r"(high) : "r"(a), "r"(b));
  ulong sum;
  asm("mov.b64 %0, {%1, %2};" : "=l"(sum) : "r"(low), "r"(high));
  return sum;
#else
  return (ulong)a * b + c;
#endif
}

// x, kept in a register where the compiler would compute it again at each use.
INLINE uint opaque(uint x) {
#ifdef NVIDIA
  asm("prmt.b32 %0, %0, 0, 0x3210;" : "+r"(x));
#endif
  return x;
}

// x, hidden from loop-invariant code motion. AMD's compiler would hoist all that depends on x alone
// out of the enclosing loop, and holding those values halves a GCN card's occupancy.
INLINE uint unhoisted(uint x) {
#ifdef AMD
  if (!__builtin_constant_p(x)) __asm__ volatile("" : "+v"(x));
#endif
  return x;
}

// x + y. From Volta on NVIDIA's multiplier does it, beside the units that shift and do logic. The
// factor is a launch's second dimension: 1, unknown to the compiler, and read from no register.
INLINE uint add_on_multiplier(uint x, uint y) {
#if NVIDIA >= 70
  asm("mad.lo.u32 %0, %0, %1, %2;" : "+r"(x) : "r"((uint)get_num_groups(1)), "r"(y));
  return x;
#else
  return x + y;
#endif
}

// x << by, or 0 if `by` is 32 or more.
INLINE uint shift_left_or_zero(uint x, uint by) {
#ifdef NVIDIA
  asm("shl.b32 %0, %0, %1;" : "+r"(x) : "r"(by));
  return x;
#else
  return by < 32 ? x << by : 0;
#endif
}

// Whether the condition holds in any lane that runs in step with this one; in the portable form a
// lane is alone. Every lane of a subgroup must reach the call, which also brings them back in step.
INLINE bool any_lane(bool condition) {
#ifdef NVIDIA
  uint any;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, -1; selp.u32 %0, 1, 0, p; }"
               : "=r"(any) : "r"((uint)condition));
  return any;
#else
  return condition;
#endif
}

#ifdef FP64
// 1/x for a normal x, good to 2^-57 before it is rounded.
INLINE double reciprocal(double x) {
#ifdef NVIDIA
  // The estimate has at least 19 good bits; a cubic step makes that 57.
  double r;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(x));
  const double error = fma(-x, r, 1.0);
  return fma(fma(error, error, error), r, r);
#else
  return 1.0 / x;
#endif
}
#endif

// For a long function with many callers. Other compilers may choose: PoCL then takes half the time.
#ifdef NVIDIA
#define LARGE INLINE
#else
#define LARGE static
#endif

// a ^ b ^ c, in one instruction even where a ^ b has other uses.
INLINE uint xor3(uint a, uint b, uint c) {
#if NVIDIA >= 50
  asm("lop3.b32 %0, %0, %1, %2, 0x96;" : "+r"(a) : "r"(b), "r"(c));
  return a;
#elif defined(RDNA)
  if (ANY_CONSTANT(a, b, c)) return a ^ b ^ c;
  __asm__("v_xor3_b32 %0, %1, %2, %3" : "=v"(a) : "v"(a), "v"(b), "v"(c));
  return a;
#else
  return a ^ b ^ c;
#endif
}

// The bits of `if_set` where `mask` has ones, and those of `if_clear` elsewhere.
INLINE uint choose_bits(uint mask, uint if_set, uint if_clear) {
#ifdef ARC
  return bitselect(if_clear, if_set, mask);
#else
  return (if_set & mask) | (if_clear & ~mask);
#endif
}

// a ^ (~b & c), with a as the instruction's operand number `slot`, and b and c after it in turn.
// NVIDIA's cards save a register read where the instruction before had that operand in that slot.
INLINE uint xor_and_not(int slot, uint a, uint b, uint c) {
#if NVIDIA >= 50
  if (slot == 0) asm("lop3.b32 %0, %0, %1, %2, 0xd2;" : "+r"(a) : "r"(b), "r"(c));
  if (slot == 1) asm("lop3.b32 %0, %2, %0, %1, 0x9c;" : "+r"(a) : "r"(b), "r"(c));
  if (slot == 2) asm("lop3.b32 %0, %1, %2, %0, 0xa6;" : "+r"(a) : "r"(b), "r"(c));
  return a;
#elif defined(AMD)
  // Two instructions, where the compiler takes up to three. Constants are left for it to fold.
  if (ANY_CONSTANT(a, b, c)) return a ^ (~b & c);
  __asm__("v_bfi_b32 %0, %1, %2, %3" : "=v"(a) : "v"(b), "v"(a), "v"(a ^ c));
  return a;
#else
  return a ^ (~b & c);
#endif
}

// The high word of high:low shifted left; `by` is below 32.
INLINE uint funnel_left(uint high, uint low, uint by) {
#ifdef NVIDIA
  asm("shf.l.wrap.b32 %0, %1, %0, %2;" : "+r"(high) : "r"(low), "r"(by));
  return high;
#elif defined(AMD)
  return by ? __builtin_amdgcn_alignbit(high, low, 32 - by) : high;
#elif defined(ARC)
  // The two words of a 64-bit rotation share these two rotations, and the choice is one instruction.
  return choose_bits(~0u << by, rotate(high, by), rotate(low, by));
#else
  // Compilers recognise this as a funnel shift. A 64-bit shift takes twice the instructions on some.
  return high << by | low >> 1 >> (31 - by);
#endif
}

// Four of the eight bytes of high:low. Hex digit i of `picks`, from 0 to 7, names byte i.
INLINE uint pick_bytes(uint high, uint low, uint picks) {
  uint word = 0;
#ifdef NVIDIA
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(low), "r"(high), "r"(picks));
#else
#pragma unroll
  for (int i = 0; i < 4; i++) word |= (upsample(high, low) >> 8 * (picks >> 4 * i & 7) & 255) << 8 * i;
#endif
  return word;
}

// sum += a * b, and its carry goes to `carries`.
INLINE void mad_carry(ulong *sum, uint *carries, uint a, uint b) {
#ifdef NVIDIA
  asm("{ .reg .u32 l, h; mov.b64 {l, h}, %0; mad.lo.cc.u32 l, %2, %3, l; madc.hi.cc.u32 h, %2, %3, h;"
      "addc.u32 %1, %1, 0; mov.b64 %0, {l, h}; }"
      : "+l"(*sum), "+r"(*carries) : "r"(a), "r"(b));
#else
  const ulong product = (ulong)a * b;
  *sum += product;
  *carries += *sum < product;
#endif
}

// The 128 bits of `low` and `high` += a * b + 2^64 * c * d, and their carry goes to `carries`.
INLINE void mad_pair(ulong *low, ulong *high, uint *carries, uint a, uint b, uint c, uint d) {
#ifdef NVIDIA
  asm("{ .reg .u32 w<4>; mov.b64 {w0, w1}, %0; mov.b64 {w2, w3}, %1;"
      "mad.lo.cc.u32 w0, %3, %4, w0; madc.hi.cc.u32 w1, %3, %4, w1;"
      "madc.lo.cc.u32 w2, %5, %6, w2; madc.hi.cc.u32 w3, %5, %6, w3; addc.u32 %2, %2, 0;"
      "mov.b64 %0, {w0, w1}; mov.b64 %1, {w2, w3}; }"
      : "+l"(*low), "+l"(*high), "+r"(*carries) : "r"(a), "r"(b), "r"(c), "r"(d));
#else
  uint carry = 0;
  mad_carry(low, &carry, a, b);
  const ulong product = (ulong)c * d + carry;
  *high += product;
  *carries += *high < product;
#endif
}

// a + b over three words, low word first; the carry goes to `carries`.
INLINE uint3 add_three(uint *carries, uint3 a, uint3 b) {
#ifdef NVIDIA
  uint x = a.x, y = a.y, z = a.z;
  asm("{ .reg .u32 w<3>; add.cc.u32 w0, %0, %4; addc.cc.u32 w1, %1, %5; addc.cc.u32 w2, %2, %6;"
      "addc.u32 %3, %3, 0; mov.b32 %0, w0; mov.b32 %1, w1; mov.b32 %2, w2; }"
      : "+r"(x), "+r"(y), "+r"(z), "+r"(*carries) : "r"(b.x), "r"(b.y), "r"(b.z));
  return (uint3)(x, y, z);
#else
  const ulong first = upsample(a.y, a.x), low = first + upsample(b.y, b.x), high = (ulong)a.z + b.z + (low < first);
  *carries += high >> 32;
  return (uint3)((uint)low, (uint)(low >> 32), (uint)high);
#endif
}

// Numbers of eight words, least first.
#define EIGHT_WORDS(use, w) use(w[0]), use(w[1]), use(w[2]), use(w[3]), use(w[4]), use(w[5]), use(w[6]), use(w[7])

// a += b over eight words; returns the carry.
INLINE uint add_eight(uint *a, const uint *b) {
#ifdef NVIDIA
  uint carry;
  asm("add.cc.u32 %0, %0, %9; addc.cc.u32 %1, %1, %10; addc.cc.u32 %2, %2, %11;"
      "addc.cc.u32 %3, %3, %12; addc.cc.u32 %4, %4, %13; addc.cc.u32 %5, %5, %14;"
      "addc.cc.u32 %6, %6, %15; addc.cc.u32 %7, %7, %16; addc.u32 %8, 0, 0;"
      : EIGHT_WORDS("+r", a), "=r"(carry) : EIGHT_WORDS("r", b));
  return carry;
#else
  ulong sum = 0;
#pragma unroll
  for (int i = 0; i < 8; i++) a[i] = sum = (sum >> 32) + a[i] + b[i];
  return sum >> 32;
#endif
}

// a -= b over eight words; returns all ones if it borrows, else 0.
INLINE uint subtract_eight(uint *a, const uint *b) {
#ifdef NVIDIA
  uint borrow;
  asm("sub.cc.u32 %0, %0, %9; subc.cc.u32 %1, %1, %10; subc.cc.u32 %2, %2, %11;"
      "subc.cc.u32 %3, %3, %12; subc.cc.u32 %4, %4, %13; subc.cc.u32 %5, %5, %14;"
      "subc.cc.u32 %6, %6, %15; subc.cc.u32 %7, %7, %16; subc.u32 %8, 0, 0;"
      : EIGHT_WORDS("+r", a), "=r"(borrow) : EIGHT_WORDS("r", b));
  return borrow;
#else
  ulong difference = 0;
#pragma unroll
  for (int i = 0; i < 8; i++) a[i] = difference = (ulong)a[i] - b[i] - (difference >> 63);
  return difference >> 32;
#endif
}

// Adds a[i] * b at word i of the eight words of `sum`, for i = 0, 2, 4, 6; returns the carry.
// The four products do not overlap, so they form one carry chain.
INLINE uint mad_eight(uint *sum, const uint *a, uint b) {
#ifdef NVIDIA
  uint carry;
  asm("mad.lo.cc.u32 %0, %9, %13, %0; madc.hi.cc.u32 %1, %9, %13, %1;"
      "madc.lo.cc.u32 %2, %10, %13, %2; madc.hi.cc.u32 %3, %10, %13, %3;"
      "madc.lo.cc.u32 %4, %11, %13, %4; madc.hi.cc.u32 %5, %11, %13, %5;"
      "madc.lo.cc.u32 %6, %12, %13, %6; madc.hi.cc.u32 %7, %12, %13, %7; addc.u32 %8, 0, 0;"
      : EIGHT_WORDS("+r", sum), "=r"(carry) : "r"(a[0]), "r"(a[2]), "r"(a[4]), "r"(a[6]), "r"(b));
  return carry;
#else
  ulong column = 0;
#pragma unroll
  for (int i = 0; i < 8; i += 2) {
    sum[i] = column = (ulong)a[i] * b + sum[i] + (column >> 32);
    sum[i + 1] = column = (column >> 32) + sum[i + 1];
  }
  return column >> 32;
#endif
}

// atomic_inc for a few lanes at a time. NVIDIA's compiler would pool them, at 10 more instructions.
INLINE uint take_ticket(__local uint *counter) {
#ifdef NVIDIA
  uint ticket;
  asm volatile("atom.shared.inc.u32 %0, [%1], 0x7fffffff;" : "=r"(ticket) : "r"((uint)(size_t)counter) : "memory");
  return ticket;
#else
  return atomic_inc(counter);
#endif
}

// A place is a byte offset into local `words`, plus this. NVIDIA's compiler would otherwise work
// out where they lie again in every loop, and add that to every offset.
INLINE uint local_origin(__local uint *words) {
#ifdef NVIDIA
  return opaque((uint)(size_t)words);
#else
  return 0;
#endif
}

// atomic_or on the word at a place.
INLINE void set_local_bits(__local uint *words, uint place, uint bits) {
#ifdef NVIDIA
  asm volatile("red.shared.or.b32 [%0], %1;" :: "r"(place), "r"(bits) : "memory");
#else
  atomic_or((__local uint *)((__local uchar *)words + place), bits);
#endif
}

// The number of the highest set bit of a word that is not 0.
INLINE uint highest_bit(uint word) {
#ifdef NVIDIA
  asm("bfind.u32 %0, %0;" : "+r"(word));
  return word;
#else
  return 31 - clz(word);
#endif
}

// Sets bit `at` of a bitmap if it is below `end`, without a branch.
INLINE void set_global_bit(__global uint *bitmap, uint at, uint end) {
#ifdef NVIDIA
  asm volatile("{ .reg .pred p; setp.lt.u32 p, %2, %3; @p red.global.or.b32 [%0], %1; }"
               :: "l"(bitmap + at / 32), "r"(1u << at % 32), "r"(at), "r"(end) : "memory");
#else
  if (at < end) atomic_or(bitmap + at / 32, 1u << at % 32);
#endif
}

// Brings a subgroup's lanes back in step. After a loop with atomics, NVIDIA's do not wait by themselves.
INLINE void join_lanes(void) {
#ifdef NVIDIA
  asm volatile("bar.warp.sync -1;");
#endif
}

// All lanes of a subgroup must reach each shuffle below. Without HAS_SHUFFLE the group must be one
// subgroup, which shuffles through local memory. That is slow, and each copy of a barrier is slow
// to compile, so loops that shuffle stay rolled there. Nor may a shuffle be skipped under a
// condition there: PoCL miscompiles such a barrier.
typedef volatile __local uint *ShuffleSpace;
#if HAS_SHUFFLE
#define DECLARE_SHUFFLE_SPACE(name) ShuffleSpace name = 0
#define UNROLL_SHUFFLES _Pragma("unroll")
#else
#define DECLARE_SHUFFLE_SPACE(name) __local uint name[SUBGROUP_SIZE]
#define UNROLL_SHUFFLES _Pragma("nounroll")
#endif

// Ends a stretch in which lanes went different ways, inside a loop that shuffles. Without it PoCL
// takes the first lane's way for all.
INLINE void rejoin_subgroup(void) {
#if !HAS_SHUFFLE
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// The `word` of the lane `from`, taken modulo SUBGROUP_SIZE.
INLINE uint shuffle_word(ShuffleSpace space, uint word, uint from) {
#ifdef NVIDIA
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(word) : "r"(from));
#else
  space[get_local_id(0)] = word;
  barrier(CLK_LOCAL_MEM_FENCE);
  word = space[from % SUBGROUP_SIZE];
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
  return word;
}

// The `word` of the lane whose number differs from this one's in the bits of `flip`.
INLINE uint shuffle_xor(ShuffleSpace space, uint word, uint flip) {
#ifdef NVIDIA
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(word) : "r"(flip));
  return word;
#else
  return shuffle_word(space, word, get_local_id(0) ^ flip);
#endif
}

// Lanes with no clear bit take some from lanes with several, and the label that goes with them.
// Each clear bit stays with exactly one lane; in the portable form, the one that had it.
INLINE void share_clear_bits(uint *label, uint *bits) {
#if HAS_SHUFFLE
#pragma unroll 1
  for (uint flip = 1; flip < SUBGROUP_SIZE; flip *= 2) {
    const uint other = shuffle_xor(0, *bits, flip), other_label = shuffle_xor(0, *label, flip);
    // The giver keeps its lowest.
    if (*bits != ~0u) *bits |= other == ~0u ? ~(*bits + 1) : 0;
    else if ((*bits = other | (other + 1)) != ~0u) *label = other_label;
  }
#endif
}

// The OR of every lane's `word`.
INLINE uint subgroup_or(ShuffleSpace space, uint word) {
#if NVIDIA >= 80
  asm volatile("redux.sync.or.b32 %0, %0, -1;" : "+r"(word));
#else
  UNROLL_SHUFFLES
  for (uint flip = 1; flip < SUBGROUP_SIZE; flip *= 2) word |= shuffle_xor(space, word, flip);
#endif
  return word;
}
