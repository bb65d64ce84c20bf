/* The kernels of recent Xeons, built to run on any x86-64. */
#ifndef TESTS_FAKES_XEON_H
#define TESTS_FAKES_XEON_H

#include "kernels/cpu/isa.h"

extern const struct isa modelled_amx, modelled_avx512_fp16;

#endif
