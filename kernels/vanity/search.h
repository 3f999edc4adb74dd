// What the host tells every vanity kernel. src/workloads/vanity/opencl/layout.rs mirrors the types.
//
// Set by the host:
//   GROUP      work-items in a group; a multiple of 32 with SLICED
//   SLICED     1: a subgroup hashes 32 states, bit-sliced; 0: each work-item hashes its own
//   UNROLL     Keccak rounds in one turn of its loop, 1 to 22
//   IMAGES     addresses per curve point, 1 or 6 (points.cl)
//   SALT_AT    the salt's first byte in the first message (salts.cl)
//   SALT_END   that message's length in bytes (salts.cl)
//   GUARDED    1: the first hash is the salt of a CREATE2
//   CREATES    1: the last hash is a CREATE from the address before it
//   CASED      1: some pattern fixes the case of a letter

// Places in Search.lanes.
#define ROUND_CONSTANTS 0
#define CREATE2_MESSAGE 24  // 11 lanes, padded, with zeros for the salt
#define CREATE_MESSAGE 35   // 4 lanes, padded, with zeros for the sender
#define FILTER_MASK 39      // lanes 1 to 3 of a hash: the bits that all reports have in common
#define FILTER_VALUE 42
#define FIXED_LANES 45

#define MOST_PATTERNS 16

// The first digit is the top of w[0].
typedef struct { uint w[5]; } Address;

typedef struct {
  Address mask, value;
  Address cased, upper;  // the top bit of each digit: whether its case is fixed, and to what
} Pattern;

enum Score { NO_SCORE, DIGITS, LEADING_DIGITS, AGREEING_BYTES, LEADING_ZERO_BYTES, MIRROR, DOUBLES, UNISWAP };

typedef struct {
  ulong lanes[FIXED_LANES];
  Pattern near_miss;
  Pattern patterns[MOST_PATTERNS];  // AGREEING_BYTES compares with the first
  uint pattern_count;
  uint zero_bytes, or_leading;       // a match also needs so many anywhere, or so many in front
  uint score, bar;                   // an enum Score, and the least to report
  uint least_digit, greatest_digit;  // of DIGITS and LEADING_DIGITS
  uint padding;
} Search;

INLINE uint swap_bytes(uint word) { return pick_bytes(0, word, 0x0123); }
