// Multiply-adds and nothing else, by which the host compares the rates of fp64 and of integers.

#define CHAINS 8  // independent, so that none waits for its own last result

// The result is stored under a condition that the compiler cannot rule out.
#define MULTIPLY(name, type, multiply_add)                                                  \
  __kernel void name(__global uint *out, uint steps) {                                      \
    type x[CHAINS], sum = 0;                                                                \
    _Pragma("unroll") for (int i = 0; i < CHAINS; i++) x[i] = (type)(get_global_id(0) + i); \
    for (uint step = 0; step < steps; step++) {                                             \
      _Pragma("unroll") for (int i = 0; i < 4 * CHAINS; i++)                                \
        x[i % CHAINS] = multiply_add(x[i % CHAINS]);                                        \
    }                                                                                       \
    _Pragma("unroll") for (int i = 0; i < CHAINS; i++) sum += x[i];                         \
    if (sum == (type)steps) *out = 1;                                                       \
  }

#define SQUARE_FP64(x) fma(x, x, 0.25)
#define SQUARE_INTEGER(x) (x * x + steps)

MULTIPLY(multiply_fp64, double, SQUARE_FP64)
MULTIPLY(multiply_integers, uint, SQUARE_INTEGER)
