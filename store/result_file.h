/* One file of results. Each function returns 0 or an errno. */
#ifndef STORE_RESULT_FILE_H
#define STORE_RESULT_FILE_H

#include "core/results.h"

/* Appends its entries as results of `variant`. EILSEQ is for content that is not understood. */
int result_file_load(const char *path, int variant, struct results *results);
/* Puts in the results of `variant`, each in place of the entry for its candidate and runtime
 * version. Nothing that could not be read is lost. */
int result_file_update(const char *path, int variant, const struct results *results);

#endif
