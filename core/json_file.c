#include "core/json_file.h"

#include "base/error.h"
#include "base/recode.h"
#include "base/text.h"
#include "os/os.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static char *end_of_string(char *quote)
{
    char *at = quote + 1;
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

/* The end of what an editor may leave between two tokens, or `at` if there is no such thing. */
static char *end_of_filler(char *at)
{
    if (starts_with(at, "\xEF\xBB\xBF")) /* byte order mark */
        return at + 3;
    if (starts_with(at, "\xC2\xA0")) /* no-break space */
        return at + 2;
    if (starts_with(at, "//"))
        return at + strcspn(at, "\r\n");
    if (!starts_with(at, "/*"))
        return at;
    char *close = strstr(at + 2, "*/");
    return close ? close + 2 : strchr(at, '\0');
}

/* Overwrites with spaces, so that an error's line and column stay true. */
static void blank_out_extras(char *at)
{
    char *comma = NULL;
    while (*at) {
        char *end = end_of_filler(at);
        if (end > at) {
            for (; at < end; at++)
                *at = *at == '\n' ? '\n' : ' ';
            continue;
        }
        if (comma && (*at == '}' || *at == ']'))
            *comma = ' ';
        if (!strchr(" \t\r\n", *at))
            comma = *at == ',' ? at : NULL;
        at = *at == '"' ? end_of_string(at) : at + 1;
    }
}

static size_t non_finite_length(const char *at)
{
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    FOR_EACH(word, words, LENGTH(words))
        if (starts_with(at, *word))
            return strlen(*word);
    return 0;
}

/* Python's json module writes numbers that JSON lacks. No size can be one of them, so each becomes
 * null, which means "not set". False when memory is short. */
static bool replace_non_finite(char **text, size_t *length)
{
    char *copy = malloc(*length + *length / strlen("NaN") + 1), *to = copy;
    if (!copy)
        return false;
    for (char *at = *text, *end; at < *text + *length; at = end) {
        const size_t word = non_finite_length(at);
        end = word ? at + word : *at == '"' ? end_of_string(at) : at + 1;
        const size_t kept = word ? MAX(word, strlen("null")) : (size_t)(end - at);
        memcpy(to, word ? "null     " : at, kept);
        to += kept;
    }
    *to = '\0';
    free(*text);
    *text = copy;
    *length = (size_t)(to - copy);
    return true;
}

static int fail_in(const char *text, size_t length, const struct tree_fault *fault,
                   const char *name, struct accel_error *error)
{
    if (strspn(text, " \t\r\n") == length)
        return error_set(error, ACCEL_ERROR_INPUT, REASON_EMPTY_FILE, "%s: the file is empty",
                         name);
    size_t line = 1, column = 1;
    for (size_t i = 0; i < fault->offset; i++) {
        line += text[i] == '\n';
        column = text[i] == '\n' ? 1 : column + ((text[i] & 0xC0) != 0x80);
    }
    const bool cut = fault->offset == length;
    return error_set(error, ACCEL_ERROR_INPUT, cut ? REASON_TRUNCATED_FILE : REASON_INVALID_JSON,
                     "%s: %s at line %zu, column %zu: %s", name,
                     cut ? "truncated" : "not valid JSON", line, column, fault->what);
}

/* False when memory is short. */
static bool make_strict(char **text, size_t *length)
{
    const char *head = *text;
    const bool little = starts_with(head, "\xFF\xFE") || (*length > 1 && head[0] && !head[1]);
    const bool big = starts_with(head, "\xFE\xFF") || (*length > 1 && !head[0] && head[1]);
    if ((little || big) && recode(text, length, little ? UTF_16LE : UTF_16BE) == ENOMEM)
        return false;
    blank_out_extras(*text);
    return is_utf8(*text) || recode(text, length, WINDOWS_1252) != ENOMEM;
}

/* Frees the text. */
static int parse(struct json_file *file, char *text, size_t length, bool from_python,
                 const char *name, struct accel_error *error)
{
    struct tree_fault fault = {0};
    file->tree = tree_parse(text, length, &file->arena);
    if (!file->tree && make_strict(&text, &length) &&
        (!from_python || replace_non_finite(&text, &length))) {
        arena_free(&file->arena);
        file->tree = tree_parse_or_explain(text, length, &file->arena, &fault);
    }
    const int status = file->tree   ? ACCEL_OK
                       : fault.what ? fail_in(text, length, &fault, name, error)
                                    : error_no_memory(error);
    free(text);
    return status;
}

int json_read_text(char *text, size_t length, const char *name, json_t **json,
                   struct accel_error *error)
{
    struct json_file file = {0};
    const char *repeated = NULL;
    int status = parse(&file, text, length, true, name, error);
    *json = status ? NULL : tree_to_json(file.tree, &repeated);
    if (!status && !*json)
        status = repeated ? error_set(error, ACCEL_ERROR_INPUT, REASON_INVALID_JSON,
                                      "%s: an object has the key \"%s\" twice", name, repeated)
                          : error_no_memory(error);
    json_file_release(&file);
    return status;
}

int json_file_read(struct json_file *file, const char *path, size_t limit,
                   struct accel_error *error)
{
    *file = (struct json_file){0};
    char *text;
    size_t length;
    int number = os_read_file(path, limit, &text, &length);
    if (number == EFBIG)
        return error_set(error, ACCEL_ERROR_INPUT, REASON_TOO_LARGE,
                         "%s: larger than the limit of %s", path, show_bytes((double)limit).text);
    return number ? error_unreadable(error, path, number)
                  : parse(file, text, length, false, path, error);
}

void json_file_release(struct json_file *file)
{
    arena_free(&file->arena);
}
