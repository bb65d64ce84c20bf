/* Tells the model from whatever else was saved with it. */
#include "model/pytorch/collect.h"

#include "os/file.h"

#include <string.h>

enum { MAX_KEYS_DEEP = 8 };

/* What a key is taken to hold, the likeliest to be the model first. Only the best are read. */
enum standing { THE_MODEL, A_MODEL, A_PART, A_COPY, LOOSE, NO_MODEL };

/* The first row that matches decides. */
static const struct key_convention {
    const char *pattern;
    int standing;
} conventions[] = {
    {"state_dict", THE_MODEL},
    {"model_state*", THE_MODEL},
    {"model", A_MODEL},
    {"module", A_MODEL},
    {"net", A_MODEL},
    {"network", A_MODEL},
    {"network_weights", A_MODEL},
    {"weights", A_MODEL},
    {"params", A_MODEL},
    {"student", A_MODEL},
    {"generator", A_MODEL},
    {"*optim*", NO_MODEL},
    {"opt", NO_MODEL},
    {"*schedul*", NO_MODEL},
    {"*scaler*", NO_MODEL},
    {"*rng*", NO_MODEL},
    {"*random*", NO_MODEL},
    {"callbacks", NO_MODEL},
    {"loops", NO_MODEL},
    {"*hyper_param*", NO_MODEL},
    {"*history*", NO_MODEL},
    {"*loss*", NO_MODEL},
    {"criterion*", NO_MODEL},
    {"ema", A_COPY},
    {"ema[._]*", A_COPY},
    {"*_ema", A_COPY},
    {"*_ema[._]*", A_COPY},
    {"swa[._]*", A_COPY},
    {"best_*", A_COPY},
};

static int standing_by_habit(const char *key)
{
    FOR_EACH(convention, conventions, LENGTH(conventions))
        if (os_matches(convention->pattern, key, MATCH_ANY_CASE))
            return convention->standing;
    return A_PART;
}

static int standing_of(struct collector *collector, const char *key, struct pickled *value)
{
    struct stored_tensor tensor;
    struct label identity, first;
    if (!collect_finds_any(collector, value))
        return NO_MODEL;
    SET_TEXT(first.text, "%.*s", (int)strcspn(key, "."), key);
    const int standing = standing_by_habit(first.text);
    if (strchr(key, '.')) /* an entry of a state dict, which may hold an average beside the model */
        return starts_with(key, "optimizer") ? NO_MODEL : standing == A_COPY ? A_COPY : A_PART;
    return rebuild_tensor(collector->reading, value, &tensor, &identity) ? LOOSE : standing;
}

static void add_key(struct label *keys, const char *separator, const char *key)
{
    ADD_TEXT(keys->text, "%s%s", *keys->text ? separator : "", key);
}

static void note_choice(struct reading *reading, const char *taken, const char *left)
{
    struct notes *assumptions = &reading->workload->assumptions;
    if (*taken && *left)
        notes_add(assumptions, REASON_CHECKPOINT_KEY, "the model is '%s', not '%s'", taken, left);
    else if (*taken)
        notes_add(assumptions, REASON_CHECKPOINT_KEY, "the model is '%s'", taken);
    else if (*left)
        notes_add(assumptions, REASON_CHECKPOINT_KEY, "'%s' is not the model", left);
}

/* Returns the one value that holds the model, or collects its parts and returns NULL. */
static struct pickled *choose(struct collector *collector, const struct pickled *dict,
                              struct label *taken, struct label *left)
{
    int *standings = reading_alloc(collector->reading, dict->count, sizeof *standings);
    int best = LOOSE;
    bool flat = false;
    for (size_t i = 0; i < dict->count; i += 2) {
        standings[i] = standing_of(collector, dict->items[i]->text, dict->items[i + 1]);
        best = MIN(best, standings[i]);
        flat |= standings[i] != NO_MODEL && strchr(dict->items[i]->text, '.');
    }
    const bool single = best <= A_MODEL || (best == A_COPY && !flat);
    struct pickled *model = NULL;
    int parts = 0;
    for (size_t i = 0; i < dict->count; i += 2) {
        const char *key = dict->items[i]->text;
        struct pickled *value = dict->items[i + 1];
        if (single && standings[i] == best && !model) {
            model = value;
            add_key(taken, ".", key);
        } else if (!single && (standings[i] == best || (flat && standings[i] == LOOSE))) {
            collect_tensors(collector, dict->items[i], value);
            if (!flat && best != LOOSE)
                add_key(taken, parts++ ? "' and '" : ".", key);
        } else if (standings[i] < LOOSE && !*left->text) {
            SET_TEXT(left->text, "%.*s", (int)strcspn(key, "."), key);
        }
    }
    return model;
}

void checkpoint_list(struct reading *reading, struct pickled *root, struct stored_tensors *tensors)
{
    struct collector collector = {.reading = reading, .tensors = tensors};
    struct label taken = {""}, left = {""};
    for (int depth = 0; depth < MAX_KEYS_DEEP && root && root->kind != PICKLED_LIST &&
                        root->count && !pickled_entry(root, "param_groups");
         depth++)
        root = choose(&collector, root, &taken, &left);
    collect_tensors(&collector, NULL, root);
    note_choice(reading, taken.text, left.text);
}
