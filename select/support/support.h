/* What advice depends on, as one set. A row of a table applies where all of its facts hold. */
#ifndef SELECT_SUPPORT_SUPPORT_H
#define SELECT_SUPPORT_SUPPORT_H

#include "core/words.h"

/* When the tables in this folder were last checked against their sources. */
#define FACTS_DATE "2026-12"

#define VIA(api) BIT(ACCEL_API_##api)

enum {
    CUDA_WORKS = BIT(6),
    ON_MUSL = BIT(7),
    BY_AMD = BIT(8),
    BY_NVIDIA = BIT(9),
    BY_INTEL = BIT(10),

    ON_ANDROID = BIT(11),
    IN_WSL = BIT(12),
    IN_CONTAINER = BIT(13), /* of any kind */
    IN_PODMAN = BIT(14),
    IN_KUBERNETES = BIT(15),
    IN_APPTAINER = BIT(16),
    UNDER_RADEON = BIT(17), /* the kernel driver that came before amdgpu */

    NEW_CHIP = BIT(18),      /* its id or target is not in the table */
    NAMELESS_CHIP = BIT(19), /* the profile has neither */
    TOO_OLD = BIT(20),       /* for its maker's CUDA, ROCm or XPU */
    LEGACY = BIT(21),        /* only its maker's older drivers or wheels serve it */
    NO_VULKAN = BIT(22),
    NO_OPENCL = BIT(23),
    JETSON = BIT(24),
    AMD_WHEEL = BIT(25),       /* AMD has a PyTorch of its own for it */
    OVERRIDE_HELPS = BIT(26),  /* it runs gfx1030's code */
    OVERRIDE_HARMS = BIT(27),  /* the override that is often advised for it fails or hangs */
    BAD_GRADIENTS = BIT(28),   /* have been reported */
    TRITON = BIT(29),          /* has code for it */
    TRITON_UNTESTED = BIT(30), /* by its authors */
};

_Static_assert(BIT(API_COUNT) <= CUDA_WORKS, "the APIs take the lowest bits");

static inline bool facts_hold(unsigned facts, unsigned needed)
{
    return (facts & needed) == needed;
}

#endif
