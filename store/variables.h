/* The environment variables that pick, hide or tune a device or a driver. */
#ifndef STORE_VARIABLES_H
#define STORE_VARIABLES_H

#include "store/fingerprint.h"

/* Mixes those that tune a driver into its key, and those that pick devices into the hash. */
void fingerprint_add_variables(struct fingerprint *fingerprint);

#endif
