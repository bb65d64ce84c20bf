#include "base/recode.h"

#include <errno.h>
#include <stdlib.h>

enum { INVALID = -1, HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, SURROGATES = 0x400 };

/* Each of these takes one character from `at`, which is before `end`. */
static long take_1252(const uint8_t **at)
{
    static const uint16_t from_0x80[32] = {
        0x20AC, 0,      0x201A, 0x0192, 0x201E, 0x2026, 0x2020, 0x2021, 0x02C6, 0x2030, 0x0160,
        0x2039, 0x0152, 0,      0x017D, 0,      0,      0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
        0x2013, 0x2014, 0x02DC, 0x2122, 0x0161, 0x203A, 0x0153, 0,      0x017E, 0x0178};
    const uint8_t byte = *(*at)++;
    if (byte < 0x80 || byte >= 0xA0)
        return byte;
    return from_0x80[byte - 0x80] ? from_0x80[byte - 0x80] : INVALID;
}

static long take_unit(const uint8_t **at, const uint8_t *end, bool big_endian)
{
    const uint8_t *pair = *at;
    if (end - pair < 2)
        return INVALID;
    *at += 2;
    return pair[!big_endian] << 8 | pair[big_endian];
}

static long take_utf16(const uint8_t **at, const uint8_t *end, bool big_endian)
{
    const long first = take_unit(at, end, big_endian);
    if (first < HIGH_SURROGATE || first >= LOW_SURROGATE + SURROGATES)
        return first;
    const long second = take_unit(at, end, big_endian) - LOW_SURROGATE;
    if (first >= LOW_SURROGATE || second < 0 || second >= SURROGATES)
        return INVALID;
    return 0x10000 + (first - HIGH_SURROGATE) * SURROGATES + second;
}

char *put_utf8(char *to, long character)
{
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *to++ = (char)(leads[more] | character >> 6 * more);
    while (more--)
        *to++ = (char)(0x80 | (character >> 6 * more & 0x3F));
    return to;
}

int recode(char **text, size_t *length, enum encoding encoding)
{
    const uint8_t *at = (const uint8_t *)*text, *end = at + *length;
    char *recoded = malloc(*length * 3 + 1), *to = recoded;
    if (!recoded)
        return ENOMEM;
    while (at < end) {
        const long character =
            encoding == WINDOWS_1252 ? take_1252(&at) : take_utf16(&at, end, encoding == UTF_16BE);
        if (character == INVALID) {
            free(recoded);
            return EILSEQ;
        }
        to = put_utf8(to, character);
    }
    *to = '\0';
    free(*text);
    *text = recoded;
    *length = (size_t)(to - recoded);
    return 0;
}
