/* A libneuralnetworks that checks and executes graphs. What the real one would refuse, it refuses,
 * and logs as "misuse". Beside the keys in tests/fakes/icd/script.h, its script has:
 *
 *   devices     each with a name, type, version, level, gflops, and a list of the precisions it
 *               offers; optionally an operation that it `lacks`, and a list of precisions that it
 *               offers but `cannot_compile`
 *   kernel      matches text such as "qti-dsp conv_2d int8"
 *   at          load, list, build or run
 *   code        the error that the fault `error` gives, if not OP_FAILED
 *   run_all     computes every output of a large graph too
 *   own_clock   time passes only on fake_clock()
 *
 * Its numbers are written from Android's header, and not taken from probe/. */
#pragma once

#include "tests/fakes/icd/script.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum { OUT_OF_MEMORY = 1, UNEXPECTED_NULL = 3, BAD_DATA, OP_FAILED, BAD_STATE, DEAD_OBJECT = 14 };
enum { FLOAT32, INT32, TENSOR_FLOAT32 = 3, TENSOR_INT32, TENSOR_QUANT8_ASYMM };
enum { ADD, CONV_2D = 3, DEPTHWISE_CONV_2D, FULLY_CONNECTED = 9, SOFTMAX = 25 };
enum { MOST_OPERANDS = 512, MOST_OPERATIONS = 64, MOST_INPUTS = 8, COPIED_BYTES = 128 };

struct operand_type {
    int32_t type;
    uint32_t rank;
    const uint32_t *dims;
    float scale;
    int32_t zero_point;
};

struct operand {
    int32_t type, zero_point;
    uint32_t rank, dims[4];
    float scale;
    size_t count, bytes;
    bool is_constant;
    void *data; /* of the others, only during a run */
    uint32_t copy[COPIED_BYTES / sizeof(uint32_t)];
};

struct operation {
    int type;
    uint32_t input_count;
    struct operand *inputs[MOST_INPUTS], *output;
};

struct model {
    struct operand operands[MOST_OPERANDS], *inputs[MOST_INPUTS], *output;
    struct operation operations[MOST_OPERATIONS];
    uint32_t operand_count, operation_count, input_count;
    bool relaxed, finished;
};

/* Logs it, and returns `error`. */
int misuse(int error);

/* These need the values of its scalars. */
bool operation_is_valid(const struct operation *operation);
double operation_steps(const struct operation *operation);
/* Computes one output, and adds `error` to it. With `narrow`, floats are rounded to fp16. */
void operation_compute(const struct operation *operation, size_t at, bool narrow, double error);
const char *operation_name(const struct operation *operation);
