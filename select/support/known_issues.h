/* Where a runtime has the API, and still cannot be said to work. A choice warns of the same. */
#ifndef SELECT_SUPPORT_KNOWN_ISSUES_H
#define SELECT_SUPPORT_KNOWN_ISSUES_H

#include "doctor/context.h"

struct known_issue {
    int verdict;
    enum reason_code code;
    const char *message;
    struct tip step;  /* it may be empty */
    bool keeps_build; /* the step comes beside the usual build, and not in its place */
};

/* NULL if there is none. The API may be UNKNOWN. */
const struct known_issue *known_issue_find(const struct doctor *doctor, const char *runtime,
                                           int api);

/* On the route's HSA_OVERRIDE_GFX_VERSION: fixable where it does harm, and works without one. */
int override_verdict(const struct doctor *doctor, const struct route *route);

#endif
