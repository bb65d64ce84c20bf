/* The instruction sets that both the CPU and the OS allow. */
#pragma once

#include "base/error.h"

enum cpu_feature {
    CPU_SSE2,
    CPU_AVX,
    CPU_AVX2,
    CPU_FMA,
    CPU_F16C,
    CPU_AVX_VNNI,
    CPU_AVX512F,
    CPU_AVX512BW,
    CPU_AVX512DQ,
    CPU_AVX512VL,
    CPU_AVX512_VNNI,
    CPU_AVX512_BF16,
    CPU_AVX512_FP16,
    CPU_AMX_INT8,
    CPU_AMX_BF16,
    CPU_NEON,
    CPU_FP16,
    CPU_DOTPROD,
    CPU_I8MM,
    CPU_BF16,
    CPU_SVE,
    CPU_SVE2,
    CPU_FEATURE_COUNT,
};

/* Features are sets of BIT(enum cpu_feature). */
enum {
    ISA_AVX2 = BIT(CPU_SSE2) | BIT(CPU_AVX) | BIT(CPU_AVX2) | BIT(CPU_FMA) | BIT(CPU_F16C),
    ISA_AVX_VNNI = ISA_AVX2 | BIT(CPU_AVX_VNNI),
    ISA_AVX512 =
        ISA_AVX2 | BIT(CPU_AVX512F) | BIT(CPU_AVX512BW) | BIT(CPU_AVX512DQ) | BIT(CPU_AVX512VL),
    ISA_AVX512_VNNI = ISA_AVX512 | BIT(CPU_AVX512_VNNI),
    ISA_AVX512_BF16 = ISA_AVX512_VNNI | BIT(CPU_AVX512_BF16),
    ISA_AVX512_FP16 = ISA_AVX512_BF16 | BIT(CPU_AVX512_FP16),
    FEATURES_AMX = BIT(CPU_AMX_INT8) | BIT(CPU_AMX_BF16),
    ISA_AMX = ISA_AVX512_FP16 | FEATURES_AMX,
    ISA_NEON = BIT(CPU_NEON),
    ISA_NEON_FP16 = ISA_NEON | BIT(CPU_FP16),
    ISA_NEON_DOT = ISA_NEON_FP16 | BIT(CPU_DOTPROD),
    ISA_NEON_I8MM = ISA_NEON_DOT | BIT(CPU_I8MM),
    ISA_NEON_BF16 = ISA_NEON_I8MM | BIT(CPU_BF16),
};

unsigned cpu_features_here(void);
/* Asks Linux for those that a process must ask for, and leaves out what it refuses. */
unsigned cpu_features_permitted(unsigned features);
/* From the text of a /proc/cpuinfo, for a recorded machine. */
unsigned cpu_features_in(const char *cpuinfo);
/* What ACCEL_PROBE_MAX_ISA leaves. `warnings` may be NULL. */
unsigned cpu_features_masked(unsigned features, struct notes *warnings);
void cpu_features_list(unsigned features, char *list, size_t size);
