
#include "os/file.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>

int os_utf16_to_utf8(char **text, size_t *length, bool big_endian)
{
    iconv_t converter = iconv_open("UTF-8", big_endian ? "UTF-16BE" : "UTF-16LE");
    if ((intptr_t)converter == -1)
        return errno == ENOMEM ? ENOMEM : ENOTSUP;
    /* Two bytes of UTF-16 become at most three of UTF-8. */
    size_t unread = *length, room = *length / 2 * 3;
    char *converted = malloc(room + 1), *from = *text, *to = converted;
    const bool done = converted && iconv(converter, &from, &unread, &to, &room) != (size_t)-1;
    iconv_close(converter);
    if (!done) {
        const int problem = converted ? EILSEQ : ENOMEM;
        free(converted);
        return problem;
    }
    *to = '\0';
    free(*text);
    *text = converted;
    *length = (size_t)(to - converted);
    return 0;
}
