/* Changes that keep an input's syntax, so that it gets past the tokenizer to the code behind it. */
#pragma once

#include "tests/fuzz/targets.h"

struct mutant {
    uint8_t *bytes;
    size_t size, capacity;
    const uint8_t *donor; /* another input, or a copy of this one, to take pieces from */
    size_t donor_size;
    unsigned seed;
};

/* libFuzzer's own changes, which use the dictionary and the comparisons that it has seen. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

void mutate(struct mutant *mutant, enum syntax syntax);
