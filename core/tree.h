/* JSON to be read. Jansson takes ten times as long over a profile, which every start would pay, so
 * it is left the rare parts: escapes, long numbers, and saying what is wrong. */
#ifndef CORE_TREE_H
#define CORE_TREE_H

#include "core/memory.h"

#include <jansson.h>

struct tree {
    const char *key;         /* in its object */
    const struct tree *next; /* in its object or array */
    union {
        const struct tree *first;
        const char *text;
        double number;
    };
    uint32_t count; /* of its members or items */
    json_type type;
};

/* Both are NULL when memory is short, and the first for anything but a strict object or array. The
 * second points into `json`. */
const struct tree *tree_parse(const char *text, size_t length, struct arena *arena);
const struct tree *tree_from_json(const json_t *json, struct arena *arena);

/* These take NULL or a tree of another type, and then give NULL, NAN, 0 or false. */
const struct tree *tree_get(const struct tree *object, const char *key);
const struct tree *tree_first(const struct tree *tree, json_type type);
const char *tree_text(const struct tree *tree);
double tree_number(const struct tree *tree);
size_t tree_length(const struct tree *array);

static inline bool tree_is(const struct tree *tree, json_type type)
{
    return tree && tree->type == type;
}

static inline bool tree_is_boolean(const struct tree *tree)
{
    return tree_is(tree, JSON_TRUE) || tree_is(tree, JSON_FALSE);
}

static inline bool tree_is_given(const struct tree *tree)
{
    return tree && tree->type != JSON_NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared
#define FOR_EACH_IN(item, tree_, type)                                                             \
    for (const struct tree *item = tree_first(tree_, type); item; item = item->next)
// NOLINTEND(bugprone-macro-parentheses)

#endif
