/* A recursive-descent parser of strict JSON. It works on a copy of the text, in which the strings
 * are decoded in place. */
#include "base/json.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_DEPTH = 320,
    EXACT_DIGITS = 15,        /* A double holds every integer of this many digits. */
    SIGNIFICANT_DIGITS = 800, /* Later digits are dropped; the longest double has 767. */
};
enum { HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, SURROGATES = 0x400 };

struct json_parser {
    struct arena *arena;
    const char *error, *error_at;
};

/* These powers of ten are exact, so one division by them rounds as strtod does. */
static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                              1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                              1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* Each parse_ function takes the start of its text, and returns the end, or NULL on failure. None
 * reads past a NUL. */

static char *refuse(struct json_parser *parser, const char *at, const char *what)
{
    parser->error_at = at;
    parser->error = what;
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

/* Returns the UTF-16 code unit of an escape such as \u00e9, or 0 if there is none at `at`. */
static long unit_at(const char *at)
{
    char digits[5] = "";
    if (at[0] == '\\' && at[1] == 'u')
        text_copy(digits, sizeof digits, at + 2);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : 0;
}

/* Advances past the escape. Returns its character, or 0 if it is invalid or stands for NUL. */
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

/* Returns the end of the one to four bytes that it writes. */
static char *put_utf8(char *to, uint32_t character)
{
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *to++ = (char)(leads[more] | character >> 6 * more);
    while (more--)
        *to++ = (char)(0x80 | (character >> 6 * more & 0x3F));
    return to;
}

/* Returns whether the text ends in the middle of a UTF-8 character that starts at `at`. */
static bool is_cut_character(const char *at)
{
    const unsigned char lead = (unsigned char)*at;
    int length = 1;
    while ((at[length] & 0xC0) == 0x80)
        length++;
    return lead >= 0xC2 && !at[length] && length < 2 + (lead >= 0xE0) + (lead >= 0xF0);
}

/* A decoded string is never longer than its spelling, so it overwrites that. */
static char *parse_string(char *quote, struct json *value, struct json_parser *parser)
{
    char *at = quote + 1;
    while ((signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    char *to = at;
    for (uint32_t code; *at != '"'; to = put_utf8(to, code)) {
        const size_t length = utf8_take(at, &code);
        if (!length && is_cut_character(at))
            return refuse(parser, at + strlen(at), "a string is not closed");
        if (!length || code < ' ')
            return refuse(parser, at, length ? "a string is not closed" : "this is not UTF-8");
        if (code != '\\')
            at += length;
        else if (!(code = (uint32_t)take_escape(&at)))
            return refuse(parser, at + 1, "a bad escape");
    }
    *to = '\0';
    value->type = JSON_TYPE_STRING;
    value->text = quote + 1;
    return at + 1;
}

/* Appends the digits to *value, which wraps around if there are too many. Returns their count. */
static int take_digits(char **at, uint64_t *value)
{
    int count = 0;
    for (; is_digit(**at); ++*at, count++)
        *value = *value * 10 + (uint64_t)(**at - '0');
    return count;
}

/* Returns the digits up to `end` times a power of ten. The decimal point is kept from strtod, which
 * would expect the locale's. */
static double scaled(const char *at, const char *end, int64_t power)
{
    char text[SIGNIFICANT_DIGITS + 32] = "0";
    size_t used = 1;
    for (at += strspn(at, "0."); at < end; at++) {
        if (*at != '.' && used < SIGNIFICANT_DIGITS)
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

static char *parse_number(char *start, struct json *value, struct json_parser *parser)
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
        value->type = JSON_TYPE_INTEGER;
        value->integer = (int64_t)(negative ? 0 - digits : digits);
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
    value->type = JSON_TYPE_REAL;
    value->real = negative ? -size : size;
    return isinf(size) ? refuse(parser, start, "the number is too large") : end;
}

static char *parse_key(char *quote, const struct json *object, struct json *member,
                       struct json_parser *parser)
{
    char *at = *quote == '"' ? parse_string(quote, member, parser)
                             : refuse(parser, quote, "expected a key in double quotes");
    if (!at)
        return NULL;
    member->key = member->text;
    if (object->children->count < JSON_SMALL_COUNT && json_get(object, member->key))
        return refuse(parser, quote, "the object has this key already");
    at = skip_space(at);
    return *at == ':' ? skip_space(at + 1) : refuse(parser, at, "expected ':'");
}

static char *parse_value(char *at, struct json *value, int depth, struct json_parser *parser);

static char *parse_children(char *at, struct json *value, int depth, struct json_parser *parser)
{
    const char closer = *at == '{' ? '}' : ']';
    struct json_children *children = arena_alloc(parser->arena, sizeof *children);
    if (!children)
        return NULL;
    struct json **link = &children->first;
    children->arena = parser->arena;
    value->type = *at == '{' ? JSON_TYPE_OBJECT : JSON_TYPE_ARRAY;
    value->children = children;
    at = skip_space(at + 1);
    if (*at == closer)
        return at + 1;
    for (;; at = skip_space(at + 1)) {
        struct json *child = arena_alloc(parser->arena, sizeof *child);
        if (!child ||
            (value->type == JSON_TYPE_OBJECT && !(at = parse_key(at, value, child, parser))) ||
            !(at = parse_value(at, child, depth + 1, parser)))
            return NULL;
        *link = children->last = child;
        link = &child->next;
        children->count++;
        if (*(at = skip_space(at)) == closer)
            return at + 1;
        if (*at != ',')
            return refuse(parser, at,
                          closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
    }
}

static char *parse_word(char *at, const char *word, enum json_type type, struct json *value,
                        struct json_parser *parser)
{
    value->type = type;
    for (; *word && *at == *word; word++)
        at++;
    return *word ? refuse(parser, at, "expected a value") : at;
}

static char *parse_value(char *at, struct json *value, int depth, struct json_parser *parser)
{
    switch (*at) {
    case '{':
    case '[':
        return depth < MAX_DEPTH ? parse_children(at, value, depth, parser)
                                 : refuse(parser, at, "it is nested too deeply");
    case '"':
        return parse_string(at, value, parser);
    case 'n':
        return parse_word(at, "null", JSON_TYPE_NULL, value, parser);
    case 't':
        return parse_word(at, "true", JSON_TYPE_TRUE, value, parser);
    case 'f':
        return parse_word(at, "false", JSON_TYPE_FALSE, value, parser);
    default:
        return parse_number(at, value, parser);
    }
}

struct json *json_parse(const char *text, size_t length, struct arena *arena,
                        struct json_syntax_error *error)
{
    struct json_parser parser = {.arena = arena};
    struct json *value = arena_alloc(arena, sizeof *value);
    char *copy = value ? arena_alloc(arena, length + 1) : NULL;
    if (error)
        *error = (struct json_syntax_error){0};
    if (!copy)
        return NULL;
    char *at = skip_space(memcpy(copy, text, length));
    at = *at == '{' || *at == '[' ? parse_children(at, value, 0, &parser)
                                  : refuse(&parser, at, "expected '{' or '['");
    if (at && skip_space(at) != copy + length)
        at = refuse(&parser, skip_space(at), "expected the end of the text");
    if (error && parser.error)
        *error =
            (struct json_syntax_error){.offset = parser.error_at - copy, .message = parser.error};
    return at ? value : NULL;
}
