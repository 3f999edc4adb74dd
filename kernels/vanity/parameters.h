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
//   HASH160S   0 for Keccak; 1: the address is the hash160 of a key; 2: of the script around that
//   CASED      1: some pattern fixes the case of a letter
//
// and with HASH160S:
//   ON_GPU           1: the hashes are unrolled, and a group runs them in step
//   MULTIPLIER_ADDS  1: their additions go to `add_on_multiplier`

// Places in Parameters.lanes.
#define ROUND_CONSTANTS 0
#define CREATE2_MESSAGE 24  // 11 lanes, padded, with zeros for the salt
#define CREATE_MESSAGE 35   // 4 lanes, padded, with zeros for the sender
#define FILTER_MASK 39      // lanes 1 to 3 of a hash: the bits that all reports have in common
#define FILTER_VALUE 42
#define FIXED_LANES 45

#define MOST_ALTERNATIVES 16
#define LONGEST_INFIX 16

// The first digit is the top of w[0].
typedef struct { uint w[5]; } Address;

// The bits of `mask` must be those of `value`.
typedef struct { Address mask, value; } Bits;

typedef struct {
  Bits bits;
  Bits letter_case;  // of the hash that gives the letters their case (EIP-55)
} Pattern;

// Digits that may stand anywhere in an address.
typedef struct {
  Address no_room;  // nonzero in the last places, where the infix is too long to begin
  uint length;
  uint digits[LONGEST_INFIX];  // each repeated through a word
} Infix;

enum Score { NO_SCORE, DIGITS, LEADING_DIGITS, AGREEING_BYTES, LEADING_ZERO_BYTES, MIRROR, DOUBLES, UNISWAP };

// An address is reported if it is a near miss, or meets all the other conditions.
typedef struct {
  ulong lanes[FIXED_LANES];
  Bits near_miss;
  Bits compared;                     // by AGREEING_BYTES
  uint score, bar;                   // an enum Score, and the least to report
  uint least_digit, greatest_digit;  // of DIGITS and LEADING_DIGITS
  uint zero_bytes, or_leading;       // it has so many zero bytes anywhere, or so many in front
  uint bucket_bits;                  // of the table of ranges.h; 0 if the goal has none
  uint pattern_count, infix_count;
  uint padding;
  Pattern patterns[MOST_ALTERNATIVES];  // it fits one of these
  Infix infixes[MOST_ALTERNATIVES];     // it contains one of these, if there are any
} Parameters;

INLINE uint swap_bytes(uint word) { return pick_bytes(0, word, 0x0123); }
