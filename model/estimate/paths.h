/* Names such as layer1.0.conv1, whose pieces lie between the dots. */
#pragma once

#include "base/base.h"

/* `words` are separated by spaces, may begin or end with *, and match in either case. */
bool path_piece_is(const char *piece, const char *words);
bool path_has(const char *path, const char *words);
bool path_ends_in(const char *path, const char *words);

/* NULL after the last. */
const char *path_piece_after(const char *piece);
const char *path_last(const char *path);
/* The piece's place in a series: 3 of layer3 or Conv2d_3b_1x1. UNKNOWN if it has none; otherwise
 * `end`, if given, is set to what follows the digits. */
long path_piece_number(const char *piece, const char **end);
/* The length of the whole pieces, with their dots, that begin both. */
size_t paths_share(const char *a, const char *b);
