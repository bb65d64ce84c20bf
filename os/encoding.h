/* Conversion of text by the system's converter. */
#ifndef OS_ENCODING_H
#define OS_ENCODING_H

#include "base/base.h"

/* Replaces *text, which is from malloc(), by its UTF-8 form with a NUL after it. Returns 0, or else
 * leaves the text alone and returns EILSEQ if it is not UTF-16, ENOTSUP if this system cannot
 * convert that, or ENOMEM. */
int os_utf16_to_utf8(char **text, size_t *length, bool big_endian);

#endif
