/* The header of a GGUF file, or of all its parts. */
#pragma once

#include "model/names.h"
#include "model/weights.h"

struct gguf {
    struct names values;
    struct stored_tensors tensors; /* with their axes in PyTorch's order */
};

void gguf_parse(struct reading *reading, struct gguf *gguf);

/* Empty if there is none. */
const char *gguf_text(const struct gguf *gguf, const char *key);
/* A number, or the nth of an array with one for each block. */
double gguf_number(const struct gguf *gguf, const char *key, size_t nth, double otherwise);
