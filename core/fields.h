/* Structs to and from JSON, driven by one table of fields for both ways. */
#pragma once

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

/* Returns a new document that holds the version of our schema. Pass it to json_finish. */
struct json *fields_new_document(void);

/* Puts each field of the struct at `from` into `object`, and returns `object`. */
struct json *fields_write(struct json *object, const struct field *fields, const void *from);

/* These work as the json_put functions do. An unknown rank and an absent reason become null. */
void fields_put_dims(struct json *parent, const char *key, const int64_t *dims, int rank);
void fields_put_reason(struct json *parent, const char *key, const struct reason *reason);
void fields_put_message(struct json *parent, const char *key, const char *code,
                        const char *message);
/* Puts lines of the form NAME=value as an object. */
void fields_put_environment(struct json *parent, const char *key, const char *lines);

/* Where in a document the reader is, for its messages. */
struct fields_place {
    const struct fields_place *outer; /* NULL at the top */
    const char *key;
    int index;
    struct notes *warnings;
    struct accel_error *error;
    bool measured; /* the document is a profile that a program wrote */
};

struct fields_place fields_inside(const struct fields_place *place, const char *key, int index);
PRINTF(3)
int fields_fail(const struct fields_place *place, const char *key, const char *format, ...);

/* A missing or null key leaves its member alone. An unknown key is ignored, since a later version
 * may have written it, with a warning if it looks like a slip. */
int fields_read(const struct json *object, const struct field *fields, void *into,
                const struct fields_place *place);
