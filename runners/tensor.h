/* Tensors in host memory, whatever their type: a model's inputs and outputs, and NumPy's arrays. */
#pragma once

#include "base/json.h"

/* The kind is NumPy's letter: f for floats, i and u for integers, and b for booleans. NumPy has no
 * bf16, which is B here. */
struct element_type {
    char kind;
    int bytes;
};

double element_read(struct element_type type, const void *data, size_t index);
void element_write(struct element_type type, void *data, size_t index, double value);

/* Appends an output to the array `outputs`, as runners/protocol.h describes it. */
void tensor_summarize(struct json *outputs, const char *name, struct element_type type,
                      const void *data, size_t count);
