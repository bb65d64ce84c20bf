/* The verdict on each API that could reach a device. */
#ifndef DOCTOR_API_CHECKS_H
#define DOCTOR_API_CHECKS_H

#include "doctor/context.h"

struct api_checks {
    size_t count;
    struct api_check items[MAX_ROUTES + API_COUNT]; /* an API's are together */
};

void api_checks_run(struct doctor *doctor, struct api_checks *checks);

/* Whether the API is only for another maker's devices. */
static inline bool api_check_is_foreign(const struct api_check *check)
{
    return check->finding.reason.code == REASON_OTHER_VENDOR;
}

#endif
