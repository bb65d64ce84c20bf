/* The stable codes of errors, warnings, rejections and diagnoses. The library works with the enum,
 * and a code is text only in JSON and in the public structs. */
#pragma once

#include <stdbool.h>

enum reason_code {
    REASON_NONE,         /* zero, so that a code can be tested like a pointer */
    REASON_UNRECOGNIZED, /* read from a file that a person or a later release wrote */
#define REASON(name, text) REASON_##name,
#include "base/reason_codes.def"
#undef REASON
    REASON_COUNT
};

enum { REASON_CODE_BYTES = 32 };

/* Returns the public text, which is empty for REASON_NONE and REASON_UNRECOGNIZED. */
const char *reason_code_text(enum reason_code code);
/* Returns REASON_NONE for an empty text, and REASON_UNRECOGNIZED for one that is not listed. */
enum reason_code reason_code_find(const char *text);

/* The request or an environment variable ruled the candidate out, so nothing is wrong with it. */
static inline bool reason_is_exclusion(enum reason_code code)
{
    return code == REASON_API_EXCLUDED || code == REASON_DEVICE_EXCLUDED ||
           code == REASON_PRECISION_EXCLUDED || code == REASON_VARIABLE_EXCLUDED;
}

/* A test that failed in this way may succeed when more memory is free. */
static inline bool reason_is_memory_shortage(enum reason_code code)
{
    return code == REASON_NO_ROOM || code == REASON_OUT_OF_MEMORY;
}

/* A matrix multiplication that failed in this way makes its precision count as absent. */
static inline bool reason_withdraws_precision(enum reason_code code)
{
    return code == REASON_WRONG_RESULT || code == REASON_BUILD_FAILED ||
           code == REASON_KERNEL_CRASHED;
}

/* Another process holds the device or its memory. */
static inline bool reason_is_contention(enum reason_code code)
{
    return code == REASON_OUT_OF_MEMORY || code == REASON_DEVICE_BUSY;
}

/* The driver does not list the device, or no longer does. */
static inline bool reason_is_missing_device(enum reason_code code)
{
    return code == REASON_NO_DEVICE || code == REASON_DEVICE_GONE;
}

/* The driver is installed and does not work. */
static inline bool reason_is_driver_fault(enum reason_code code)
{
    return code == REASON_DRIVER_FAILED || code == REASON_DRIVER_TIMEOUT ||
           code == REASON_DRIVER_MISMATCH || code == REASON_DRIVER_NOT_READY ||
           code == REASON_DRIVER_ERROR;
}
