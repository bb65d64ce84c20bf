/* Structs to and from JSON, driven by one table of fields for both ways. */
#ifndef CORE_FIELDS_H
#define CORE_FIELDS_H

#include "base/error.h"
#include "base/json.h"

enum field_type {
    FIELD_TEXT,        /* char[]; empty is null */
    FIELD_STRING,      /* const char *; when read, it points into the JSON */
    FIELD_LIST,        /* char[] of comma-separated items, as an array */
    FIELD_BOOL,        /* bool */
    FIELD_INT,         /* int; UNKNOWN is null */
    FIELD_WORD,        /* int, an index into `words`; UNKNOWN is null */
    FIELD_COUNT,       /* double, written as an integer; NAN is null */
    FIELD_NUMBER,      /* double; NAN is null */
    FIELD_TIME,        /* double, Unix time, as 2026-01-31T12:00:00Z */
    FIELD_REASON,      /* struct reason; no code is null */
    FIELD_NOTES,       /* struct notes */
    FIELD_ENVIRONMENT, /* struct environment, as an object */
    FIELD_CUSTOM,      /* left to the caller; listed so that its key is known */
};

struct field {
    const char *key;
    size_t offset, size;
    const char *const *words;
    enum field_type type;
    bool required;
};

/* A table of these ends with {0}. */
#define FIELD_AS(key_, owner, member, type_)                                                       \
    .key = (key_), .type = FIELD_##type_, .offset = offsetof(struct owner, member),                \
    .size = sizeof(((struct owner *)0)->member)
#define FIELD(owner, member, type_) FIELD_AS(#member, owner, member, type_)
#define CUSTOM_FIELD(key_) .key = (key_), .type = FIELD_CUSTOM

/* Writers return NULL when memory is short. These two take over both arguments, and pass a NULL on,
 * so that a whole document needs one check. */
json_t *json_with(json_t *object, const char *key, json_t *value);
json_t *json_push(json_t *array, json_t *value);

/* Adds the fields to `object` in the same way. */
json_t *fields_write(json_t *object, const struct field *fields, const void *from);
json_t *json_figure(double value);
json_t *json_count(double value);
json_t *json_dims(const int64_t *dims, int rank);
json_t *json_reason(const struct reason *reason);
/* NAME=value lines as an object. */
json_t *json_environment(const char *lines);
/* {"schema": 1} */
json_t *json_document(void);
/* Takes over `json`. The string ends with a newline and is for free(). */
char *json_to_text(json_t *json, bool indented);

/* Where in a document the reader is, for its messages. */
struct json_place {
    const struct json_place *outer; /* NULL at the top */
    const char *key;
    int index;
    struct notes *warnings;
    struct accel_error *error;
    bool measured; /* the document is a profile that a program wrote */
};

struct json_place json_inside(const struct json_place *place, const char *key, int index);
PRINTF(3) int fail_at(const struct json_place *place, const char *key, const char *format, ...);

/* A missing or null key leaves its member alone. An unknown key is ignored, since a later version
 * may have written it, with a warning if it looks like a slip. */
int fields_read(const struct tree *object, const struct field *fields, void *into,
                const struct json_place *place);

#endif
