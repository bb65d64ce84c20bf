/* The options that bear on a ranking, checked and parsed. */
#ifndef SELECT_REQUEST_H
#define SELECT_REQUEST_H

#include "core/profile.h"

enum { WISH_DEVICE, WISH_API, WISH_PRECISION, WISH_COUNT };

extern const char *const wish_variables[WISH_COUNT];

struct request {
    const struct accel_options *options;
    int runtime;               /* UNKNOWN for the model's own */
    unsigned apis, precisions; /* 0 for no limit */
    /* The end user's lists, or NULL. They narrow the choice only where they can be met. */
    const char *wishes[WISH_COUNT];
    bool choice_only;              /* nobody will see the advice, so no other runtime is priced */
    bool without_offers;           /* nor a conversion that the choice may not need */
    bool draws_later;              /* the ranking will be given its profile and workloads */
    const struct results *results; /* of real runs; may be NULL */
};

int request_parse(const struct accel_options *options, struct request *request,
                  struct accel_error *error);

/* Whether a list of ids and kinds ("cpu0,dgpu"; "gpu" is both kinds of GPU) names the device. */
bool devices_include(const char *list, const char *id, int kind);
/* Fails on a word that is no kind and could be no device's id. */
int devices_check(const char *list, const struct accel_profile *profile, struct accel_error *error);

#endif
