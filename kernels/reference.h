/* A test's operands in host memory, and the portable reference that judges a backend's output.
 *
 *   kernel        input                      weights                   output
 *   matmul        [m][k]                     [k][n]                    [m][n]
 *   conv3x3       [side+2][side+2][channels] [3][3][channels][channels] [side][side][channels]
 *   depthwise3x3  the same                   [3][3][channels]          the same
 *   elementwise   [n]                        [n]                       [n]
 *   softmax       [rows][columns]                                      the same
 *   convert       [n] of fp32                                          [n]
 *   bandwidth     32-bit words                                         a sum a BANDWIDTH_BLOCK
 *   scalar        a table of SCALAR_TABLE words                        where each chain ends
 *   launch        one word                                             that word
 *   transfers     32-bit words                                         the same
 *
 * In int8, weights are signed. Inputs are unsigned, except those that a GPU or an Arm CPU
 * multiplies: each as its dot instruction wants them. Products end in fp32 or int32, except
 * that cuBLAS's and rocBLAS's keep the type of their floats.
 */
#pragma once

#include "core/suite.h"
#include "kernels/workspace.h"

#ifdef __aarch64__
enum { ON_ARM = true };
typedef int8_t input_byte;
#else
enum { ON_ARM = false };
typedef uint8_t input_byte;
#endif

enum { BANDWIDTH_BLOCK = 1024 }; /* words */
enum { SCALAR_TABLE = 1024, SCALAR_CHAINS = 8 };
enum { VERIFIED_OUTPUTS = 48, POISON = 0x7B };

/* int8 elementwise: clamp(a * SCALE + b * SCALE); int8 convert: clamp(x * QUANTIZE_SCALE + 128) */
#define REQUANTIZE_SCALE 0.7F
#define QUANTIZE_SCALE 140.0F

enum element { ELEMENT_F32, ELEMENT_F16, ELEMENT_BF16, ELEMENT_U8, ELEMENT_S8, ELEMENT_S32 };

/* Each step of a chain depends on the one before, so that no vector instruction helps. */
static inline uint32_t scalar_step(const int32_t *table, uint32_t at, uint32_t step)
{
    return (at * 5 + (uint32_t)table[at] + step) % SCALAR_TABLE;
}

extern const size_t element_bytes[];

struct host_buffer {
    void *data;
    size_t count;
    enum element element;
};

/* The reference gives one output, and the size of its terms, to which rounding errors are tied. */
struct reference_output {
    double value, magnitude;
};

struct operands {
    struct test test;
    struct host_buffer input, weights, output;
    struct workspace *workspace; /* a backend may take more from it */
    bool sums_in_fp16;           /* as GPUs and a CPU's own fp16 instructions may */
    double output_step;          /* if results come back quantized: what one step is worth; or 0 */
    struct reference_output reference[VERIFIED_OUTPUTS + 1];
    size_t reference_count;
};

/* The operands' sizes and types, with no data. */
struct operands operands_layout(const struct test *test);

/* Resets the workspace and fills the operands. With `reduced_range`, int8 weights have 7 bits.
 * False when the workspace is too small. */
bool operands_make(struct operands *operands, const struct test *test, bool reduced_range,
                   struct workspace *workspace);

/* Computes the reference once, for a problem that several variants will run. */
void reference_precompute(struct operands *operands);

/* Compares up to `samples` outputs, the first and last among them, with the reference. */
bool reference_verify(const struct operands *operands, size_t samples);

/* Where the nth output that is compared lies, and what the reference gives for an output. */
size_t reference_sample_index(const struct operands *operands, size_t nth);
double reference_value(const struct operands *operands, size_t at);

double buffer_get(const struct host_buffer *buffer, size_t index);
void buffer_set(const struct host_buffer *buffer, size_t index, double value);

static inline size_t buffer_bytes(const struct host_buffer *buffer)
{
    return buffer->count * element_bytes[buffer->element];
}
