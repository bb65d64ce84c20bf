/* The kernels of recent Xeons, built to run on any x86-64. */
#pragma once

#include "kernels/cpu/isa.h"

extern const struct isa modelled_amx, modelled_avx512_fp16;
