/* Percent-encoding, as in URLs. */
#pragma once

#include <stddef.h>

/* Keeps letters, digits, "-._~" and the characters of `plain`. `text` needs room for three times
 * `count` and a NUL. */
char *percent_encode(const void *bytes, size_t count, const char *plain, char *text);
/* Returns how many bytes it wrote, at most strlen(text), with a NUL after them. They may replace
 * the text. A stray percent sign stands for itself. */
size_t percent_decode(const char *text, char *bytes);
