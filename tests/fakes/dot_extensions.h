/* Lends a real OpenCL driver an integer dot extension that it lacks, written from its
 * specification. */
#pragma once

#include "probe/opencl/opencl.h"

/* It is then the device's only extension. False if there is none of that name. */
bool lend_dot_extension(struct opencl *cl, const char *name);
