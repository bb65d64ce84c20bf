#include "core/fields.h"

#include "base/text.h"
#include "core/environment.h"
#include "core/words.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define TIME_FORMAT "%Y-%m-%dT%H:%M:%S"

enum { MAX_FIELDS = 32 };

json_t *json_with(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new_nocheck(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

json_t *json_push(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *json_figure(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_count(double value)
{
    return fabs(value) < 0x1p62 ? json_integer(llround(value)) : json_figure(value);
}

json_t *json_dims(const int64_t *dims, int rank)
{
    json_t *array = rank == UNKNOWN ? json_null() : json_array();
    for (int i = 0; i < rank; i++)
        array = json_push(array, json_integer(dims[i]));
    return array;
}

json_t *json_reason(const struct reason *reason)
{
    if (!reason->code)
        return json_null();
    return json_pack("{ssss}", "code", reason_text(reason), "message", reason->message);
}

json_t *json_document(void)
{
    return json_with(json_object(), "schema", json_integer(SCHEMA_VERSION));
}

char *json_to_text(json_t *json, bool indented)
{
    size_t flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(6);
    flags |= indented ? JSON_INDENT(2) : JSON_COMPACT;
    size_t length = json_dumpb(json, NULL, 0, flags);
    char *text = length ? malloc(length + 2) : NULL;
    if (text && json_dumpb(json, text, length, flags) == length) {
        memcpy(text + length, "\n", 2);
    } else {
        free(text);
        text = NULL;
    }
    json_decref(json);
    return text;
}

static json_t *write_text(const char *text)
{
    return text && *text ? json_string(text) : json_null();
}

static json_t *write_list(const char *list)
{
    json_t *array = json_array();
    for (char item[64]; list_next(&list, item, sizeof item);)
        array = json_push(array, json_string(text_clean(item)));
    return array;
}

static json_t *write_time(double seconds)
{
    char text[32] = "";
    struct tm parts;
    if (isfinite(seconds) && gmtime_r(&(time_t){(time_t)seconds}, &parts))
        strftime(text, sizeof text, TIME_FORMAT "Z", &parts);
    return write_text(text);
}

static json_t *write_notes(const struct notes *notes)
{
    json_t *array = json_array();
    for (size_t i = 0; i < notes->count; i++)
        array = json_push(array, json_reason(&notes->items[i]));
    return array;
}

json_t *json_environment(const char *lines)
{
    json_t *object = json_object();
    struct variable variable;
    while (environment_next(&lines, &variable))
        object = json_with(object, variable.name, json_string(variable.value));
    return object;
}

static json_t *write_field(const struct field *field, const void *member)
{
    const int *integer = member;
    const double *number = member;
    switch (field->type) {
    case FIELD_TEXT:
        return write_text(member);
    case FIELD_STRING:
        return write_text(*(const char *const *)member);
    case FIELD_LIST:
        return write_list(member);
    case FIELD_BOOL:
        return json_boolean(*(const bool *)member);
    case FIELD_INT:
        return *integer == UNKNOWN ? json_null() : json_integer(*integer);
    case FIELD_WORD:
        return *integer == UNKNOWN ? json_null() : json_string(field->words[*integer]);
    case FIELD_COUNT:
        return json_count(*number);
    case FIELD_NUMBER:
        return json_figure(*number);
    case FIELD_TIME:
        return write_time(*number);
    case FIELD_REASON:
        return json_reason(member);
    case FIELD_NOTES:
        return write_notes(member);
    case FIELD_ENVIRONMENT:
        return json_environment(((const struct environment *)member)->lines);
    default:
        return json_null(); /* keeps the key's place for the caller's value */
    }
}

json_t *fields_write(json_t *object, const struct field *fields, const void *from)
{
    for (const struct field *field = fields; field->key; field++)
        object =
            json_with(object, field->key, write_field(field, (const char *)from + field->offset));
    return object;
}

struct json_place json_inside(const struct json_place *place, const char *key, int index)
{
    return (struct json_place){place, key, index, place->warnings, place->error, place->measured};
}

/* devices[1].routes[0] */
static struct label show_place(const struct json_place *place)
{
    if (!place->outer)
        return (struct label){""};
    struct label path = show_place(place->outer);
    ADD_TEXT(path.text, place->index == UNKNOWN ? "%s%s" : "%s%s[%d]", path.text[0] ? "." : "",
             place->key, place->index);
    return path;
}

int fail_at(const struct json_place *place, const char *key, const char *format, ...)
{
    char problem[400];
    va_list arguments;
    va_start(arguments, format);
    text_vset(problem, sizeof problem, format, arguments);
    va_end(arguments);
    struct json_place inner = key ? json_inside(place, key, UNKNOWN) : *place;
    return error_set(place->error, ACCEL_ERROR_INPUT, REASON_INVALID_PROFILE, "%s: %s",
                     inner.outer ? show_place(&inner).text : "the top level", problem);
}

static bool read_list(const struct tree *array, char *list, size_t size)
{
    list[0] = '\0';
    FOR_EACH_IN(item, array, JSON_ARRAY)
    {
        if (!tree_text(item))
            return false;
        text_add(list, size, "%s%s", item == array->first ? "" : ",", item->text);
    }
    return tree_is(array, JSON_ARRAY);
}

/* As timegm, which reads the local time zone's file for nothing. Years start in March. */
static double unix_time(const struct tm *parts)
{
    const int year = parts->tm_year + 1900 - (parts->tm_mon < 2), month = (parts->tm_mon + 10) % 12;
    const int days_to_1970 = 719469;
    const int days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 +
                     parts->tm_mday - days_to_1970;
    return ((days * 24.0 + parts->tm_hour) * 60 + parts->tm_min) * 60 + parts->tm_sec;
}

static bool read_time(const char *text, double *seconds)
{
    struct tm parts = {0};
    if (!text || (!strptime(text, TIME_FORMAT, &parts) && !strptime(text, "%Y-%m-%d", &parts)))
        return false;
    *seconds = unix_time(&parts);
    return true;
}

static bool read_reason(const struct tree *object, struct reason *reason)
{
    const char *code = tree_text(tree_get(object, "code"));
    const char *message = tree_text(tree_get(object, "message"));
    if (!code || !*code)
        return false;
    reason_from_text(reason, code, message ? message : code);
    return true;
}

static bool read_notes(const struct tree *array, struct notes *notes)
{
    FOR_EACH_IN(item, array, JSON_ARRAY)
    {
        struct reason reason;
        if (!read_reason(item, &reason))
            return false;
        notes_add_from(notes, &reason, "%s", reason.message);
    }
    return tree_is(array, JSON_ARRAY);
}

static bool read_environment(const struct tree *object, struct environment *environment)
{
    *environment = (struct environment){""};
    FOR_EACH_IN(value, object, JSON_OBJECT)
    if (!tree_text(value) || !environment_add(environment, value->key, value->text))
        return false;
    return tree_is(object, JSON_OBJECT);
}

/* Returns NULL, or what the value should have been. */
static const char *read_field(const struct field *field, const struct tree *value, void *member)
{
    const char *text = tree_text(value);
    char word[64];
    double number = tree_number(value);
    switch (field->type) {
    case FIELD_TEXT:
        if (!text)
            return "a string";
        text_trim(text_copy(member, field->size, text));
        text_clean(member);
        return NULL;
    case FIELD_STRING:
        *(const char **)member = text;
        return text ? NULL : "a string";
    case FIELD_LIST:
        return read_list(value, member, field->size) ? NULL : "an array of strings";
    case FIELD_BOOL:
        *(bool *)member = tree_is(value, JSON_TRUE);
        return tree_is_boolean(value) ? NULL : "true or false";
    case FIELD_INT:
        if (!(number >= 0 && number <= INT_MAX && number == floor(number)))
            return "a whole number, 0 or more";
        *(int *)member = (int)number;
        return NULL;
    case FIELD_WORD:
        *(int *)member =
            word_find(field->words, text_trim(text_copy(word, sizeof word, text ? text : "")));
        return text ? NULL : "a string";
    case FIELD_COUNT:
    case FIELD_NUMBER:
        *(double *)member = number;
        return number == 0 || (number >= 1e-15 && number <= 1e18)
                   ? NULL
                   : "a number from 0 to 1e18, without quotes or unit";
    case FIELD_TIME:
        return read_time(text, member) ? NULL : "a time such as \"2026-01-31T12:00:00Z\"";
    case FIELD_REASON:
        return read_reason(value, member) ? NULL : "an object with \"code\" and \"message\"";
    case FIELD_NOTES:
        return read_notes(value, member) ? NULL : "an array of objects with \"code\"";
    case FIELD_ENVIRONMENT:
        return read_environment(value, member) ? NULL : "an object of variables that pick drivers";
    default:
        return NULL;
    }
}

static void warn_of_slips(const struct tree *object, const struct field *fields,
                          const struct json_place *place)
{
    const char *known[MAX_FIELDS + 1] = {0}, *missing[MAX_FIELDS + 1] = {0};
    for (size_t i = 0, count = 0; fields[i].key && i < MAX_FIELDS; i++) {
        known[i] = fields[i].key;
        if (!tree_get(object, known[i]))
            missing[count++] = known[i];
    }
    FOR_EACH_IN(member, object, JSON_OBJECT)
    {
        const char *key = member->key;
        const struct json_place inner = json_inside(place, key, UNKNOWN);
        int index = word_find(known, key);
        const char *meant = accel_suggest(key, missing);
        if (meant && (index == UNKNOWN || strcmp(known[index], key) != 0))
            notes_add(place->warnings, REASON_UNKNOWN_KEY,
                      "the key %s is ignored; did you mean '%s'?", show_place(&inner).text, meant);
    }
}

int fields_read(const struct tree *object, const struct field *fields, void *into,
                const struct json_place *place)
{
    if (!tree_is(object, JSON_OBJECT))
        return fail_at(place, NULL, "expected an object in { }");
    size_t found = 0;
    for (const struct field *field = fields; field->key; field++) {
        const struct tree *value = tree_get(object, field->key);
        found += value != NULL;
        if (!tree_is_given(value)) {
            if (field->required)
                return fail_at(place, NULL, "\"%s\" is missing", field->key);
            continue;
        }
        void *member = (char *)into + field->offset;
        const char *expected = read_field(field, value, member);
        if (expected)
            return fail_at(place, field->key, "expected %s", expected);
        if (field->type == FIELD_TEXT && field->required && !*(char *)member)
            return fail_at(place, field->key, "expected a string that is not empty");
        if (field->type == FIELD_WORD && *(int *)member == UNKNOWN) {
            struct accel_error unknown;
            fail_word(&unknown, ACCEL_ERROR_INPUT, "value", tree_text(value), field->words);
            return fail_at(place, field->key, "%s", unknown.message);
        }
    }
    if (found < object->count && place->warnings)
        warn_of_slips(object, fields, place);
    return ACCEL_OK;
}
