/* Finds the tensors in a pickled value, and names them as a state dict would. */
#pragma once

#include "base/text.h"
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

/* In checkpoint.c. Appends the model's tensors, and notes under which key it found them. */
void checkpoint_list(struct reading *reading, struct pickled *root, struct stored_tensors *tensors);

/* In rebuild.c. False if `value` is no tensor. Otherwise sets all but the name and `tied`, and
 * `identity`, which is the same for two tensors of one pickle if they have the same data. */
bool rebuild_tensor(struct reading *reading, const struct pickled *value,
                    struct stored_tensor *tensor, struct label *identity);

/* The name under which a persistent value's data is stored, or NULL if it is no storage. */
const char *rebuild_storage(struct reading *reading, const struct pickled *persistent,
                            uint64_t *bytes);
