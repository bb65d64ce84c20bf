/* The formats in which GGUF files hold weights. */
#ifndef CORE_QUANTIZATION_H
#define CORE_QUANTIZATION_H

#include "core/workload.h"

struct weight_type {
    const char *name;
    int block_elements, block_bytes;
};

/* By ggml's number; NULL if there is none. */
const struct weight_type *weight_type_numbered(uint64_t number);
/* The arithmetic that such weights are multiplied in. */
int weight_type_precision(const char *name);

/* What people call a model of that precision: a 4-bit one is known by its weights, whatever it
 * computes in. The format may be NULL. */
const char *precision_name(int precision, const char *weight_format);

/* For --weights, the largest first. Most mix several types, as llama-quantize does. */
extern const char *const weight_format_words[];

/* The word for a file's general.file_type, or NULL. */
const char *weight_format_numbered(uint64_t number);
/* What a layer of a language model would weigh in one of weight_format_words. */
double weight_format_bytes(int format, const struct accel_workload *workload,
                           const struct layer *layer);

#endif
