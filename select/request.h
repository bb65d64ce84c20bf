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
    bool choice_only;     /* nobody will see the advice, so no other runtime is priced */
    bool without_offers;  /* nor a conversion that the choice may not need */
    bool draws_later;     /* the ranking will be given its profile and workloads */
    const int *arguments; /* which of the caller's models each workload is from; NULL if in order */
    bool (*has_add_on)(const char *file); /* on this machine; may be NULL */
    bool just_raced;                      /* so its failures are beyond doubt */
    const struct results *results;        /* of real runs; may be NULL */
};

int request_parse(const struct accel_options *options, struct request *request,
                  struct accel_error *error);

/* Whether a list of ids and kinds ("cpu0,dgpu"; "gpu" is both kinds of GPU) names the device. */
bool devices_include(const char *list, const char *id, int kind);
/* Whether such a list names the route by its API's own index ("cuda:0"), or by its API alone. */
bool routes_include(const char *list, const struct accel_profile *profile, int api, int index);
/* Whether the list is empty, or names the device or the route in any of those ways. */
bool device_is_wanted(const char *list, const struct accel_profile *profile,
                      const struct device *device);
bool route_is_wanted(const char *list, const struct accel_profile *profile,
                     const struct device *device, const struct route *route);
/* Whether the list could name a GPU on some machine. */
bool devices_may_be_gpus(const char *list);
/* Fails on a word that could name no device on any machine. */
int devices_check(const char *list, const struct accel_profile *profile, struct accel_error *error);

#endif
