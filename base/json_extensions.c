/* Turns what editors and Python write beyond the standard into strict JSON. */
#include "base/json.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static char *end_of_string(char *quote)
{
    char *at = quote + 1;
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

/* Returns the end of a comment or an invisible character, or `at` if none starts there. */
static char *end_of_filler(char *at)
{
    if (starts_with(at, "\xEF\xBB\xBF")) /* byte-order mark */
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

void json_blank_extensions(char *text)
{
    char *at = text, *comma = NULL;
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

bool json_replace_non_finite(char **text, size_t *length)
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
