/* These tables describe how GGUF files hold weights. A weight type is the encoding of one tensor,
 * and a weight format is llama.cpp's name for a whole file's mix of types. */
#pragma once

#include "core/workload.h"

struct weight_type {
    const char *name;
    int block_elements, block_bytes;
};

/* Looks a type up by ggml's number. Returns NULL if there is none. */
const struct weight_type *weight_type_numbered(uint64_t number);
/* Returns the precision in which such weights are multiplied. */
enum precision weight_type_precision(const char *name);

/* Returns the name that people use: a 4-bit model is known by its weight format, whatever precision
 * it computes in. The format may be NULL. */
const char *precision_name(enum precision precision, const char *weight_format);

/* The values of --weights. Most mix several types, as llama-quantize does. Those that we advise
 * come first, from the largest down. */
extern const char *const weight_format_words[];
enum { ADVISED_WEIGHT_FORMATS = 16 };

/* Returns the format that a file's general.file_type stands for, or NULL. */
const char *weight_format_numbered(uint64_t number);
/* Returns the size of a language model's layer in one of weight_format_words. */
double weight_format_bytes(int format, const struct accel_workload *workload,
                           const struct layer *layer);
