/* Text as Windows saves it. Not by iconv, whose tables Android and slim containers lack. */
#ifndef BASE_RECODE_H
#define BASE_RECODE_H

#include "base/base.h"

enum encoding { UTF_16LE, UTF_16BE, WINDOWS_1252 };

/* Replaces the text, which is for free(), by its UTF-8 form, if it is in that encoding. Returns 0,
 * EILSEQ or ENOMEM. */
int recode(char **text, size_t *length, enum encoding encoding);

/* Returns the end of the one to four bytes. */
char *put_utf8(char *to, long character);

#endif
