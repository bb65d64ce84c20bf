#include "core/tree.h"

#include <math.h>
#include <string.h>

enum { MAX_DEPTH = 32, KEYS_COMPARED = 64, EXACT_DIGITS = 15 };

/* Up to here a power of ten is exact, so one operation rounds as strtod does. */
static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                              1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                              1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* Each parse_ function takes its text's start, and returns its end or NULL. A NUL ends all. */

static char *skip_space(char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* A decoded string is no longer than its spelling, and takes that place. */
static char *parse_rare(char *at, char *end, struct tree *tree)
{
    json_t *json = json_loadb(at, end - at, JSON_DECODE_ANY, NULL);
    if (!json)
        return NULL;
    tree->type = json_typeof(json);
    if (json_is_string(json))
        tree->text = memcpy(at, json_string_value(json), json_string_length(json) + 1);
    else
        tree->number = json_number_value(json);
    json_decref(json);
    return end;
}

static char *parse_string(char *quote, struct tree *tree)
{
    char *at = quote + 1;
    while ((signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    if (*at == '"') {
        *at = '\0';
        tree->type = JSON_STRING;
        tree->text = quote + 1;
        return at + 1;
    }
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return *at ? parse_rare(quote, at + 1, tree) : NULL;
}

/* Adds to the value's digits; past EXACT_DIGITS it is of no use. */
static int take_digits(char **at, uint64_t *value)
{
    int count = 0;
    for (; is_digit(**at); ++*at, count++)
        *value = *value * 10 + (uint64_t)(**at - '0');
    return count;
}

static char *parse_number(char *start, struct tree *tree)
{
    char *at = start;
    uint64_t digits = 0, exponent = 0;
    int decimals = 0, exponent_digits = 0;
    const int whole = take_digits(&at, &digits);
    bool is_plain = whole == 1 || (whole && *start != '0');
    if (*at == '.') {
        at++;
        is_plain &= (decimals = take_digits(&at, &digits)) > 0;
    }
    if (at[0] == 'e' && at[1] == '-') {
        at += 2;
        is_plain &= (exponent_digits = take_digits(&at, &exponent)) > 0;
    }
    if (!is_plain || *at == 'e' || *at == 'E' || whole + decimals > EXACT_DIGITS ||
        exponent_digits > 2 || decimals + exponent >= LENGTH(tens))
        return parse_rare(start, start + strspn(start, "0123456789+-.eE"), tree);
    tree->type = decimals || exponent_digits ? JSON_REAL : JSON_INTEGER;
    tree->number = (double)digits / tens[decimals + exponent];
    return at;
}

static const struct tree *find(const struct tree *member, const char *key)
{
    while (member && (member->key[0] != key[0] || strcmp(member->key, key) != 0))
        member = member->next;
    return member;
}

static char *parse_key(char *at, const struct tree *object, struct tree *member)
{
    if (*at != '"' || !(at = parse_string(at, member)))
        return NULL;
    member->key = member->text;
    at = skip_space(at);
    const bool repeats = object->count < KEYS_COMPARED && find(object->first, member->key);
    return *at == ':' && !repeats ? skip_space(at + 1) : NULL;
}

static char *parse_value(char *at, struct tree *tree, int depth, struct arena *arena);

static char *parse_inside(char *at, struct tree *tree, int depth, struct arena *arena)
{
    const char closer = *at == '{' ? '}' : ']';
    const struct tree **link = &tree->first;
    tree->type = *at == '{' ? JSON_OBJECT : JSON_ARRAY;
    tree->first = NULL;
    at = skip_space(at + 1);
    if (*at == closer)
        return at + 1;
    for (;; at = skip_space(at + 1)) {
        struct tree *inner = arena_alloc(arena, sizeof *inner);
        if (!inner || (tree->type == JSON_OBJECT && !(at = parse_key(at, tree, inner))) ||
            !(at = parse_value(at, inner, depth + 1, arena)))
            return NULL;
        *link = inner;
        link = &inner->next;
        tree->count++;
        if (*(at = skip_space(at)) != ',')
            return *at == closer ? at + 1 : NULL;
    }
}

static char *parse_word(char *at, const char *word, json_type type, struct tree *tree)
{
    tree->type = type;
    return strncmp(at, word, strlen(word)) == 0 ? at + strlen(word) : NULL;
}

static char *parse_value(char *at, struct tree *tree, int depth, struct arena *arena)
{
    switch (*at) {
    case '{':
    case '[':
        return depth < MAX_DEPTH ? parse_inside(at, tree, depth, arena) : NULL;
    case '"':
        return parse_string(at, tree);
    case 'n':
        return parse_word(at, "null", JSON_NULL, tree);
    case 't':
        return parse_word(at, "true", JSON_TRUE, tree);
    case 'f':
        return parse_word(at, "false", JSON_FALSE, tree);
    default:
        return parse_number(at, tree);
    }
}

const struct tree *tree_parse(const char *text, size_t length, struct arena *arena)
{
    struct tree *tree = arena_alloc(arena, sizeof *tree);
    char *copy = tree ? arena_alloc(arena, length + 1) : NULL;
    char *at = copy ? skip_space(memcpy(copy, text, length)) : NULL;
    at = at && (*at == '{' || *at == '[') ? parse_inside(at, tree, 0, arena) : NULL;
    return at && skip_space(at) == copy + length ? tree : NULL;
}

/* What lies deeper than any of our formats go is left out. */
static struct tree *convert(json_t *json, int depth, struct arena *arena)
{
    struct tree *tree = json ? arena_alloc(arena, sizeof *tree) : NULL;
    if (!tree)
        return NULL;
    tree->type = json_typeof(json);
    if (json_is_string(json))
        tree->text = json_string_value(json);
    if (json_is_number(json))
        tree->number = json_number_value(json);
    const struct tree **link = &tree->first;
    void *member = json_object_iter(json);
    for (; depth < MAX_DEPTH && (member || tree->count < json_array_size(json)); tree->count++) {
        struct tree *inner =
            convert(member ? json_object_iter_value(member) : json_array_get(json, tree->count),
                    depth + 1, arena);
        if (!inner)
            return NULL;
        inner->key = json_object_iter_key(member);
        member = json_object_iter_next(json, member);
        *link = inner;
        link = &inner->next;
    }
    return tree;
}

const struct tree *tree_from_json(const json_t *json, struct arena *arena)
{
    return convert((json_t *)json, 0, arena);
}

const struct tree *tree_first(const struct tree *tree, json_type type)
{
    return tree_is(tree, type) ? tree->first : NULL;
}

const struct tree *tree_get(const struct tree *object, const char *key)
{
    return find(tree_first(object, JSON_OBJECT), key);
}

const char *tree_text(const struct tree *tree)
{
    return tree_is(tree, JSON_STRING) ? tree->text : NULL;
}

double tree_number(const struct tree *tree)
{
    return tree_is(tree, JSON_INTEGER) || tree_is(tree, JSON_REAL) ? tree->number : NAN;
}

size_t tree_length(const struct tree *array)
{
    return tree_is(array, JSON_ARRAY) ? array->count : 0;
}
