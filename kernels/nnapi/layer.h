/* A test as one operation of NNAPI's, and its operands in NNAPI's types and layouts.
 *
 * fp16 is fp32 that may be computed in fp16, which is how runtimes ask for it. int8 is the unsigned
 * type, the only one that every driver has. */
#pragma once

#include "kernels/reference.h"

enum { MOST_CHANNELS = 4096 };

struct nnapi_tensor {
    uint32_t rank, dims[4]; /* a rank of 0: there is none */
    float scale;            /* in int8 */
    int32_t zero_point;
    void *data;
};

struct nnapi_layer {
    const char *name;
    int operation, precision;
    bool has_filter; /* the weights are a constant with a bias, and not a second input */
    double gain;     /* of a filter, so that a chain of such layers neither fades nor overflows */
    struct nnapi_tensor input, weights, output;
};

/* With no data. False if NNAPI lacks the kernel, its output cannot feed another like it, or it is
 * too large to compile quickly. */
bool nnapi_layer_plan(struct nnapi_layer *layer, const struct test *test);
/* Takes its data from the problem's workspace, and fills the inputs. False when that is full. */
bool nnapi_layer_fill(struct nnapi_layer *layer, const struct operands *operands);
/* Copies the result to problem->output. */
void nnapi_layer_fetch(const struct nnapi_layer *layer, const struct operands *operands);
/* What one step of an int8 result is worth in the problem's terms; 0 for floats. */
double nnapi_layer_output_step(const struct nnapi_layer *layer);

size_t nnapi_layer_bytes_of(const struct nnapi_layer *layer, const struct nnapi_tensor *tensor);
