#ifndef KERNELS_CPU_NATIVE_H
#define KERNELS_CPU_NATIVE_H

#include "kernels/backend.h"

extern const struct backend native_backend;

#endif
