/* The AVX512-FP16 kernel on a software model of its instructions. */
#include "base/half.h"
#include "tests/fakes/xeon/xeon.h"

typedef uint16_t halves __attribute__((vector_size(64), may_alias));
#define BROADCAST(bits) ((halves){0} + (bits))
#define LANES(type, count, lane)                                                                   \
    ({                                                                                             \
        type result = {0};                                                                         \
        for (int i = 0; i < (count); i++)                                                          \
            result[i] = (lane);                                                                    \
        result;                                                                                    \
    })
#define MULTIPLY_ADD(a, b, sum)                                                                    \
    LANES(halves, 32,                                                                              \
          float_to_fp16(fp16_to_float((a)[i]) * fp16_to_float((b)[i]) + fp16_to_float((sum)[i])))
#define WIDEN(sum, part) LANES(floats, 16, fp16_to_float((sum)[16 * (part) + i]))
#define isa_avx512_fp16 modelled_avx512_fp16
#include "kernels/cpu/x86/isa_avx512_fp16.c" // NOLINT(bugprone-suspicious-include)
