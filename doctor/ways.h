/* The verdict on each API that could reach a device. */
#ifndef DOCTOR_WAYS_H
#define DOCTOR_WAYS_H

#include "doctor/exam.h"

struct ways {
    size_t count;
    struct way items[MAX_ROUTES + API_COUNT]; /* an API's are together */
};

void ways_find(struct exam *exam, struct ways *ways);

/* Whether the API is only for another maker's devices. */
static inline bool way_is_foreign(const struct way *way)
{
    return way->finding.reason.code == REASON_OTHER_VENDOR;
}

#endif
