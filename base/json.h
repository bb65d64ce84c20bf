/* JSON values: parsing, reading, building and writing. Every value lives in an arena.
 *
 * This is our own code because none of Debian 12's C libraries meets two needs. Every application
 * start parses a cached profile, and Jansson, cJSON and json-c, which allocate each value and key
 * separately, take several times as long over one. And the library must survive any failed
 * allocation, whereas Jansson's parser then drops characters, overruns its buffer or aborts.
 *
 * The tests read our output with Jansson, so no name here may be one of Jansson's. */
#pragma once

#include "base/memory.h"

enum json_type {
    JSON_TYPE_NULL,
    JSON_TYPE_FALSE,
    JSON_TYPE_TRUE,
    JSON_TYPE_INTEGER,
    JSON_TYPE_REAL,
    JSON_TYPE_STRING,
    JSON_TYPE_ARRAY,
    JSON_TYPE_OBJECT,
};

struct json {
    const char *key;   /* It is NULL unless the value is a member of an object. */
    struct json *next; /* This is the following member or item. */
    union {
        int64_t integer;
        double real;
        const char *text;
        struct json_children *children;
    };
    enum json_type type;
};

/* The members of an object or the items of an array, in order. Only base/ looks inside. */
struct json_children {
    struct json *first, *last;
    size_t count;
    const struct json **index; /* It is NULL unless json_index has made one. */
    struct arena *arena;
};

/* Parsing */

struct json_syntax_error {
    size_t offset;       /* It is the text's length if the text ends too soon. */
    const char *message; /* It is NULL if the syntax is not at fault. */
};

/* The parser rejects a repeated key only among this many first members of an object. */
enum { JSON_SMALL_COUNT = 64 };

/* Parses an object or an array in strict JSON, and keeps no pointer into `text`. Returns NULL if
 * the text is anything else or memory is short. `error` may be NULL. */
struct json *json_parse(const char *text, size_t length, struct arena *arena,
                        struct json_syntax_error *error);

/* Makes json_get and json_item fast on every large object and array within `value`, until that one
 * is changed. Returns false if memory is short, or if an object has a key twice, which is then
 * stored in *repeated_key. */
bool json_index(const struct json *value, const char **repeated_key);

/* Overwrites comments, trailing commas, byte-order marks and no-break spaces with spaces, so that
 * the text becomes strict JSON and an error's line stays true. */
void json_blank_extensions(char *text);

/* Python's json module writes NaN, Infinity and -Infinity, which JSON lacks. This replaces *text,
 * which is from malloc(), by a copy that has null for each. Returns false if memory is short. */
bool json_replace_non_finite(char **text, size_t *length);

/* Reading. Each function also accepts NULL or a value of another type, and then returns NULL, NAN,
 * 0, false or `otherwise`. Look-ups can thus be chained and checked once. */

const struct json *json_get(const struct json *object, const char *key);
const struct json *json_item(const struct json *array, size_t position);
size_t json_length(const struct json *array);
size_t json_member_count(const struct json *object);
const char *json_text(const struct json *value);
/* These two accept both integers and reals. */
double json_number(const struct json *value);
double json_number_or(const struct json *value, double otherwise);
int64_t json_integer_or(const struct json *value, int64_t otherwise);
/* Compares by content, in which the order of members does not count. NULL equals nothing. */
bool json_same(const struct json *a, const struct json *b);

static inline bool json_is(const struct json *value, enum json_type type)
{
    return value && value->type == type;
}

static inline bool json_is_bool(const struct json *value)
{
    return json_is(value, JSON_TYPE_TRUE) || json_is(value, JSON_TYPE_FALSE);
}

/* Returns whether the value is neither missing nor null. */
static inline bool json_is_given(const struct json *value)
{
    return value && value->type != JSON_TYPE_NULL;
}

static inline const struct json *json_first_item(const struct json *array)
{
    return json_is(array, JSON_TYPE_ARRAY) ? array->children->first : NULL;
}

static inline const struct json *json_first_member(const struct json *object)
{
    return json_is(object, JSON_TYPE_OBJECT) ? object->children->first : NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared
#define JSON_FOR_ITEMS(item, array)                                                                \
    for (const struct json *item = json_first_item(array); item; item = item->next)
#define JSON_FOR_MEMBERS(member, object)                                                           \
    for (const struct json *member = json_first_member(object); member; member = member->next)
// NOLINTEND(bugprone-macro-parentheses)

/* Building. The json_put functions set the member `key` of an object, or append to an array, for
 * which `key` is NULL. A member that is set again keeps its place. Keys and strings are copied.
 *
 * No step needs a check. When memory is short, the arena is marked as exhausted, a NULL parent is
 * ignored, and writing the document fails. */

/* Returns an empty object with an arena of its own, which json_finish frees. */
struct json *json_new_document(void);
/* Returns an empty object or array in the caller's arena. */
struct json *json_new(enum json_type type, struct arena *arena);

/* These two return the new, empty child. */
struct json *json_put_object(struct json *parent, const char *key);
struct json *json_put_array(struct json *parent, const char *key);
void json_put_null(struct json *parent, const char *key);
void json_put_bool(struct json *parent, const char *key, bool value);
void json_put_integer(struct json *parent, const char *key, int64_t value);
/* These two put null for NAN and the infinities. The second rounds to an integer if one fits. */
void json_put_real(struct json *parent, const char *key, double value);
void json_put_rounded(struct json *parent, const char *key, double value);
/* Puts null for NULL. */
void json_put_string(struct json *parent, const char *key, const char *text);
/* Puts the object or array that `text` spells. If it spells none, writing the document fails. */
void json_put_parsed(struct json *parent, const char *key, const char *text);
/* Puts an existing value, or null for NULL. Its content is shared, and must outlive the parent. */
void json_put(struct json *parent, const char *key, const struct json *value);
/* Fills the empty object `copy` with the members of `original`, which are shared in the same way.
 */
void json_put_members(struct json *copy, const struct json *original);
void json_remove(struct json *object, const char *key);

/* Writing */

enum json_style {
    JSON_STYLE_COMPACT,  /* One line, with 6 significant digits in each real. */
    JSON_STYLE_INDENTED, /* The same with a line for each value. */
    JSON_STYLE_PRECISE,  /* One line, with 12 significant digits. */
};

/* Returns the text of an object or array, with a final newline, for free(). It is the same in any
 * locale, and has \uFFFD for each byte that is not UTF-8. Returns NULL if memory is short, or was
 * while the value was built. */
char *json_write(const struct json *value, enum json_style style);
/* Writes a value from json_new_document in the same way, and frees it. */
char *json_finish(struct json *document, enum json_style style);
