/* A device in a few words. */
#ifndef REPORT_DESCRIBE_H
#define REPORT_DESCRIBE_H

#include "core/profile.h"

/* Appends ", discrete, sm_86, 6.0 GiB", or nothing. */
void describe_device(const struct device *device, char *text, size_t size);

#endif
