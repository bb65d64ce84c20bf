#include "base/json.h"

#include "base/recode.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 320, KEYS_COMPARED = 64, EXACT_DIGITS = 15, TELLING_DIGITS = 800 };
enum { HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, SURROGATES = 0x400 };

struct parser {
    struct arena *arena;
    const char *fault, *fault_at;
};

/* Up to here a power of ten is exact, so one operation rounds as strtod does. */
static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                              1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                              1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* Each parse_ function takes its text's start, and returns its end or NULL. A NUL ends all. */

static char *refuse(struct parser *parser, const char *at, const char *what)
{
    parser->fault_at = at;
    parser->fault = what;
    return NULL;
}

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

/* Of "\u00e9"; 0 if it is no such thing. */
static long unit_at(const char *at)
{
    char digits[5] = "";
    if (at[0] == '\\' && at[1] == 'u')
        text_copy(digits, sizeof digits, at + 2);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : 0;
}

/* Advances past the escape. Returns 0 for a bad one, and so for NUL. */
static long take_escape(char **at)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = strchr(letters, (*at)[1]);
    const long first = letter ? meanings[letter - letters] : unit_at(*at);
    if (first)
        *at += letter ? 2 : 6;
    if (first < HIGH_SURROGATE || first >= LOW_SURROGATE + SURROGATES)
        return first;
    const long second = unit_at(*at) - LOW_SURROGATE;
    if (first >= LOW_SURROGATE || second < 0 || second >= SURROGATES)
        return 0;
    *at += 6;
    return 0x10000 + (first - HIGH_SURROGATE) * SURROGATES + second;
}

/* A decoded string is no longer than its spelling, and takes that place. */
static char *parse_string(char *quote, struct tree *tree, struct parser *parser)
{
    char *at = quote + 1;
    while ((signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    char *to = at;
    for (uint32_t code; *at != '"'; to = put_utf8(to, code)) {
        const size_t length = utf8_take(at, &code);
        if (!length || code < ' ')
            return refuse(parser, at, length ? "a string is not closed" : "this is not UTF-8");
        if (code != '\\')
            at += length;
        else if (!(code = (uint32_t)take_escape(&at)))
            return refuse(parser, at + 1, "a bad escape");
    }
    *to = '\0';
    tree->type = JSON_STRING;
    tree->text = quote + 1;
    return at + 1;
}

/* Adds to the value's digits; past EXACT_DIGITS it is of no use. */
static int take_digits(char **at, uint64_t *value)
{
    int count = 0;
    for (; is_digit(**at); ++*at, count++)
        *value = *value * 10 + (uint64_t)(**at - '0');
    return count;
}

/* The digits up to `end`, times a power of ten. strtod gets no point, which depends on the locale.
 */
static double scaled(const char *at, const char *end, int64_t power)
{
    char text[TELLING_DIGITS + 32] = "0";
    size_t used = 1;
    for (at += strspn(at, "0."); at < end; at++) {
        if (*at != '.' && used < TELLING_DIGITS)
            text[used++] = *at;
        else
            power += *at != '.';
    }
    snprintf(text + used, sizeof text - used, "e%" PRId64, power);
    return strtod(text, NULL);
}

static char *parse_exponent(char *at, int64_t *power)
{
    const int sign = *at == '-' ? -1 : 1;
    at += *at == '-' || *at == '+';
    const char *start = at;
    for (; is_digit(*at); at++)
        *power = MIN(*power * 10 + (*at - '0'), INT32_MAX);
    *power *= sign;
    return at > start ? at : NULL;
}

static char *parse_number(char *start, struct tree *tree, struct parser *parser)
{
    const bool negative = *start == '-';
    char *first = start + negative, *at = first;
    uint64_t digits = 0;
    int64_t power = 0;
    int decimals = 0;
    const int whole = take_digits(&at, &digits);
    if (!whole || (whole > 1 && *first == '0'))
        return refuse(parser, first, whole ? "a number begins with 0" : "expected a value");
    if (*at != '.' && *at != 'e' && *at != 'E') {
        tree->type = JSON_INTEGER;
        tree->integer = (int64_t)(negative ? 0 - digits : digits);
        const bool fits = whole <= 19 && digits <= (uint64_t)INT64_MAX + negative;
        return fits ? at : refuse(parser, start, "the number is too large");
    }
    if (*at == '.' && !(++at, decimals = take_digits(&at, &digits)))
        return refuse(parser, at, "expected a digit");
    char *end = *at == 'e' || *at == 'E' ? parse_exponent(at + 1, &power) : at;
    if (!end)
        return refuse(parser, at + 1, "expected an exponent");
    power -= decimals;
    const bool is_plain =
        whole + decimals <= EXACT_DIGITS && power <= 0 && -power < (int)LENGTH(tens);
    const double size = is_plain ? (double)digits / tens[-power] : scaled(first, at, power);
    tree->type = JSON_REAL;
    tree->real = negative ? -size : size;
    return isinf(size) ? refuse(parser, start, "the number is too large") : end;
}

static const struct tree *find(const struct tree *member, const char *key)
{
    while (member && (member->key[0] != key[0] || strcmp(member->key, key) != 0))
        member = member->next;
    return member;
}

static char *parse_key(char *quote, const struct tree *object, struct tree *member,
                       struct parser *parser)
{
    char *at = *quote == '"' ? parse_string(quote, member, parser)
                             : refuse(parser, quote, "expected a key in double quotes");
    if (!at)
        return NULL;
    member->key = member->text;
    if (object->count < KEYS_COMPARED && find(object->first, member->key))
        return refuse(parser, quote, "the object has this key already");
    at = skip_space(at);
    return *at == ':' ? skip_space(at + 1) : refuse(parser, at, "expected ':'");
}

static char *parse_value(char *at, struct tree *tree, int depth, struct parser *parser);

static char *parse_inside(char *at, struct tree *tree, int depth, struct parser *parser)
{
    const char closer = *at == '{' ? '}' : ']';
    const struct tree **link = &tree->first;
    tree->type = *at == '{' ? JSON_OBJECT : JSON_ARRAY;
    tree->first = NULL;
    at = skip_space(at + 1);
    if (*at == closer)
        return at + 1;
    for (;; at = skip_space(at + 1)) {
        struct tree *inner = arena_alloc(parser->arena, sizeof *inner);
        if (!inner || (tree->type == JSON_OBJECT && !(at = parse_key(at, tree, inner, parser))) ||
            !(at = parse_value(at, inner, depth + 1, parser)))
            return NULL;
        *link = inner;
        link = &inner->next;
        tree->count++;
        if (*(at = skip_space(at)) == closer)
            return at + 1;
        if (*at != ',')
            return refuse(parser, at,
                          closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
    }
}

static char *parse_word(char *at, const char *word, json_type type, struct tree *tree,
                        struct parser *parser)
{
    tree->type = type;
    for (; *word && *at == *word; word++)
        at++;
    return *word ? refuse(parser, at, "expected a value") : at;
}

static char *parse_value(char *at, struct tree *tree, int depth, struct parser *parser)
{
    switch (*at) {
    case '{':
    case '[':
        return depth < MAX_DEPTH ? parse_inside(at, tree, depth, parser)
                                 : refuse(parser, at, "it is nested too deeply");
    case '"':
        return parse_string(at, tree, parser);
    case 'n':
        return parse_word(at, "null", JSON_NULL, tree, parser);
    case 't':
        return parse_word(at, "true", JSON_TRUE, tree, parser);
    case 'f':
        return parse_word(at, "false", JSON_FALSE, tree, parser);
    default:
        return parse_number(at, tree, parser);
    }
}

const struct tree *tree_parse_or_explain(const char *text, size_t length, struct arena *arena,
                                         struct tree_fault *fault)
{
    struct parser parser = {.arena = arena};
    struct tree *tree = arena_alloc(arena, sizeof *tree);
    char *copy = tree ? arena_alloc(arena, length + 1) : NULL;
    *fault = (struct tree_fault){0};
    if (!copy)
        return NULL;
    char *at = skip_space(memcpy(copy, text, length));
    at = *at == '{' || *at == '[' ? parse_inside(at, tree, 0, &parser)
                                  : refuse(&parser, at, "expected '{' or '['");
    if (at && skip_space(at) != copy + length)
        at = refuse(&parser, skip_space(at), "expected the end of the text");
    if (parser.fault)
        *fault = (struct tree_fault){parser.fault_at - copy, parser.fault};
    return at ? tree : NULL;
}

const struct tree *tree_parse(const char *text, size_t length, struct arena *arena)
{
    return tree_parse_or_explain(text, length, arena, &(struct tree_fault){0});
}

static json_t *inside_to_json(const struct tree *tree, const char **repeated)
{
    json_t *json = tree->type == JSON_OBJECT ? json_object() : json_array();
    size_t count = 0;
    for (const struct tree *inner = tree->first; inner && json; inner = inner->next) {
        json_t *value = tree_to_json(inner, repeated);
        const bool added = !(inner->key ? json_object_set_new_nocheck(json, inner->key, value)
                                        : json_array_append_new(json, value));
        if (added && (!inner->key || json_object_size(json) == ++count))
            continue;
        if (added)
            *repeated = inner->key;
        json_decref(json);
        json = NULL;
    }
    return json;
}

json_t *tree_to_json(const struct tree *tree, const char **repeated)
{
    switch (tree->type) {
    case JSON_OBJECT:
    case JSON_ARRAY:
        return inside_to_json(tree, repeated);
    case JSON_STRING:
        return json_string_nocheck(tree->text);
    case JSON_INTEGER:
        return json_integer(tree->integer);
    case JSON_REAL:
        return json_real(tree->real);
    default:
        return tree->type == JSON_NULL ? json_null() : json_boolean(tree->type == JSON_TRUE);
    }
}

json_t *json_parse(const char *text)
{
    struct arena arena = {0};
    const struct tree *tree = tree_parse(text, strlen(text), &arena);
    json_t *json = tree ? tree_to_json(tree, &(const char *){NULL}) : NULL;
    arena_free(&arena);
    return json;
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
    if (json_is_integer(json))
        tree->integer = json_integer_value(json);
    if (json_is_real(json))
        tree->real = json_real_value(json);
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
    return tree_is(tree, JSON_INTEGER) ? (double)tree->integer
           : tree_is(tree, JSON_REAL)  ? tree->real
                                       : NAN;
}

size_t tree_length(const struct tree *array)
{
    return tree_is(array, JSON_ARRAY) ? array->count : 0;
}
