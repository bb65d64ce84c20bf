/* Finds the tensors in a pickled value, and names them as a state dict would. */
#ifndef MODEL_PYTORCH_COLLECT_H
#define MODEL_PYTORCH_COLLECT_H

#include "model/names.h"
#include "model/pytorch/pickle.h"
#include "model/weights.h"

enum { MAX_NESTING = 200 };

/* One for each pickle; zero but for the first two. */
struct collector {
    struct reading *reading;
    struct stored_tensors *tensors;
    struct names seen; /* the identities of those appended */
    unsigned visit;
    bool counting;
    size_t found;
    char name[MAX_PICKLE_TEXT + 1];
};

bool collect_finds_any(struct collector *collector, struct pickled *value);
/* Appends them, with `key`, unless it is NULL, as the first part of each name. */
void collect_tensors(struct collector *collector, const struct pickled *key, struct pickled *value);

#endif
