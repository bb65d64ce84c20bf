#include "base/percent.h"

#include <string.h>

static const char digits[] = "0123456789ABCDEF";

char *percent_encode(const void *bytes, size_t count, const char *plain, char *text)
{
    char *end = text;
    for (size_t i = 0; i < count; i++) {
        const unsigned char byte = ((const unsigned char *)bytes)[i], letter = byte | 0x20;
        if ((letter >= 'a' && letter <= 'z') || (byte >= '0' && byte <= '9') ||
            (byte && (strchr("-._~", byte) || strchr(plain, byte)))) {
            *end++ = (char)byte;
        } else {
            *end++ = '%';
            *end++ = digits[byte >> 4];
            *end++ = digits[byte & 15];
        }
    }
    *end = '\0';
    return text;
}

static int digit_value(char digit)
{
    const int letter = digit | 0x20;
    return digit >= '0' && digit <= '9'     ? digit - '0'
           : letter >= 'a' && letter <= 'f' ? letter - 'a' + 10
                                            : -1;
}

size_t percent_decode(const char *text, char *bytes)
{
    size_t count = 0;
    for (; *text; text++) {
        if (*text == '%' && digit_value(text[1]) >= 0 && digit_value(text[2]) >= 0) {
            bytes[count++] = (char)(digit_value(text[1]) * 16 + digit_value(text[2]));
            text += 2;
        } else {
            bytes[count++] = *text;
        }
    }
    bytes[count] = '\0';
    return count;
}
