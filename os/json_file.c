#include "os/json_file.h"

#include "base/error.h"
#include "base/text.h"
#include "os/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define REMEDY "save the file as UTF-8"

/* A copy of a file's content, from malloc(), that is rewritten on its way to strict JSON. */
struct json_source {
    char *text;
    size_t length;
};

static int convert_to_utf8(struct json_source *source, struct accel_error *error)
{
    const bool big_endian = starts_with(source->text, "\xFE\xFF");
    if (!big_endian && !starts_with(source->text, "\xFF\xFE"))
        return ACCEL_OK;
    const int problem = os_utf16_to_utf8(&source->text, &source->length, big_endian);
    if (problem == ENOMEM)
        return error_no_memory(error);
    if (problem)
        return error_set(error, ACCEL_ERROR_INPUT, REASON_INVALID_JSON,
                         "its byte-order mark declares UTF-16, %s; " REMEDY,
                         problem == ENOTSUP ? "which this system's iconv cannot convert"
                                            : "but it is cut short or is not UTF-16");
    return ACCEL_OK;
}

static int fail_syntax(const struct json_source *source, const struct json_syntax_error *syntax,
                       struct accel_error *error)
{
    const char *text = source->text, *end = text + source->length, *place = text + syntax->offset;
    if (strspn(text, " \t\r\n") == source->length)
        return error_set(error, ACCEL_ERROR_INPUT, REASON_EMPTY_FILE, "the file is empty");
    if (memchr(text, '\0', MIN(source->length, strlen("\xEF\xBB\xBF") + 1)))
        return error_set(error, ACCEL_ERROR_INPUT, REASON_INVALID_JSON,
                         "it starts with zero bytes, as UTF-32 and unmarked UTF-16 do; " REMEDY);
    size_t line = 1, column = 1;
    for (const char *at = text; at < place; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xC0) != 0x80);
    }
    const bool cut = place == end;
    const bool is_foreign = !cut && !utf8_take(place, &(uint32_t){0});
    return error_set(error, ACCEL_ERROR_INPUT, cut ? REASON_TRUNCATED_FILE : REASON_INVALID_JSON,
                     "%s at line %zu, column %zu: %s", cut ? "truncated" : "not valid JSON", line,
                     column, is_foreign ? "this is not UTF-8; " REMEDY : syntax->message);
}

/* Strict JSON is the common case, so the callers come here only once json_parse has failed. */
static int parse_with_extensions(struct json_source *source, bool from_python, struct arena *arena,
                                 const struct json **json, struct accel_error *error)
{
    const int status = convert_to_utf8(source, error);
    if (status)
        return status;
    json_blank_extensions(source->text);
    if (from_python && !json_replace_non_finite(&source->text, &source->length))
        return error_no_memory(error);
    struct json_syntax_error syntax;
    *json = json_parse(source->text, source->length, arena, &syntax);
    return *json            ? ACCEL_OK
           : syntax.message ? fail_syntax(source, &syntax, error)
                            : error_no_memory(error);
}

int json_file_parse(const char *text, size_t length, struct arena *arena, const struct json **json,
                    struct accel_error *error)
{
    int status = ACCEL_OK;
    if (!(*json = json_parse(text, length, arena, NULL))) {
        struct json_source source = {.text = malloc(length + 1), .length = length};
        if (!source.text)
            return error_no_memory(error);
        memcpy(source.text, text, length + 1);
        status = parse_with_extensions(&source, true, arena, json, error);
        free(source.text);
    }
    const char *repeated = NULL;
    if (status || json_index(*json, &repeated))
        return status;
    return repeated ? error_set(error, ACCEL_ERROR_INPUT, REASON_INVALID_JSON,
                                "an object has the key \"%s\" twice", repeated)
                    : error_no_memory(error);
}

int json_file_read(const char *path, size_t limit, struct arena *arena, const struct json **json,
                   struct accel_error *error)
{
    struct json_source source;
    struct accel_error problem;
    const int number = os_read_file(path, limit, &source.text, &source.length);
    if (number == EFBIG)
        return error_set(error, ACCEL_ERROR_INPUT, REASON_TOO_LARGE,
                         "%s: larger than the limit of %s", path, show_bytes((double)limit).text);
    if (number)
        return error_unreadable(error, path, number);
    *json = json_parse(source.text, source.length, arena, NULL);
    const int status =
        *json ? ACCEL_OK : parse_with_extensions(&source, false, arena, json, &problem);
    free(source.text);
    if (status == ACCEL_ERROR_SYSTEM)
        return error_no_memory(error);
    return status ? error_set(error, status, reason_code_find(problem.code), "%s: %s", path,
                              problem.message)
                  : ACCEL_OK;
}
