/* JSON to be read. Jansson's parser takes ten times as long over a profile, and when memory is
 * short it drops characters, overruns its buffer or aborts. So it is never called. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include "base/memory.h"

#include <jansson.h>

struct tree {
    const char *key;         /* in its object */
    const struct tree *next; /* in its object or array */
    union {
        const struct tree *first;
        const char *text;
        int64_t integer;
        double real;
    };
    uint32_t count; /* of its members or items */
    json_type type;
};

struct tree_fault {
    size_t offset; /* the text's length if it ends too soon */
    const char *what;
};

/* NULL for anything but a strict object or array, or if the arena is then exhausted. */
const struct tree *tree_parse(const char *text, size_t length, struct arena *arena);
const struct tree *tree_parse_or_explain(const char *text, size_t length, struct arena *arena,
                                         struct tree_fault *fault);

/* It points into `json`. NULL when memory is short. */
const struct tree *tree_from_json(const json_t *json, struct arena *arena);
/* NULL when memory is short, or else with a key that an object has twice in *repeated. The parser
 * compares only an object's first keys. */
json_t *tree_to_json(const struct tree *tree, const char **repeated);
/* In place of json_loads. */
json_t *json_parse(const char *text);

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
