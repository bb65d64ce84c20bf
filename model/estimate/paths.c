#include "model/estimate/paths.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_NUMBER = 999999 };

static bool matches(const char *piece, size_t length, const char *word, size_t size)
{
    const bool open_start = word[0] == '*', open_end = word[size - 1] == '*';
    size -= open_start + open_end;
    for (size_t at = 0; at + size <= length && (open_start || !at); at++)
        if ((open_end || at + size == length) && !strncasecmp(piece + at, word + open_start, size))
            return true;
    return false;
}

bool path_piece_is(const char *piece, const char *words)
{
    const size_t length = strcspn(piece, ".");
    for (size_t size; (size = strcspn(words, " ")); words += size + (words[size] == ' '))
        if (matches(piece, length, words, size))
            return true;
    return false;
}

bool path_has(const char *path, const char *words)
{
    for (; path; path = path_piece_after(path))
        if (path_piece_is(path, words))
            return true;
    return false;
}

bool path_ends_in(const char *path, const char *words)
{
    return path_piece_is(path_last(path), words);
}

const char *path_piece_after(const char *piece)
{
    const char *dot = strchr(piece, '.');
    return dot ? dot + 1 : NULL;
}

const char *path_last(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot ? dot + 1 : path;
}

long path_piece_number(const char *piece, const char **end)
{
    for (char *rest; isdigit((unsigned char)*(piece += strcspn(piece, ".0123456789")));
         piece = rest) {
        const long number = strtol(piece, &rest, 10);
        if (*rest == 'x') { /* a kernel's size */
            rest += strspn(rest, "x0123456789");
        } else if (*rest != 'd' || number > 3 || isalpha((unsigned char)rest[1])) { /* not 2d */
            if (end)
                *end = rest;
            return MIN(number, LARGEST_NUMBER);
        }
    }
    return UNKNOWN;
}

size_t paths_share(const char *a, const char *b)
{
    size_t shared = 0;
    for (size_t i = 0; a[i] && a[i] == b[i]; i++)
        if (a[i] == '.')
            shared = i + 1;
    return shared;
}
