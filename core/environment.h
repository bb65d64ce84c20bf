/* The variables that make a loader leave a broken driver out. */
#pragma once

#include "base/base.h"

enum { ENVIRONMENT_BYTES = 1024 };

struct environment {
    char lines[ENVIRONMENT_BYTES]; /* NAME=value, each with a newline */
};

struct variable {
    char name[32], value[ENVIRONMENT_BYTES];
};

/* False if it does not fit, is not clean text, or is no variable that picks drivers: a profile may
 * come from a stranger, and shells evaluate these. */
bool environment_add(struct environment *environment, const char *name, const char *value);
/* Copies the variable at *lines, and advances past it. */
bool environment_next(const char **lines, struct variable *variable);
