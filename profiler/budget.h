/* The time that one call may take. Nothing here reads a clock. */
#pragma once

#include "profiler/policy.h"

struct budget {
    double seconds;   /* that it may be charged */
    double deadline;  /* which moves on by the time that is not charged */
    double cpu_share; /* below 1 under a quota of less than one CPU */
    /* The time that these APIs' drivers take to start and compile is not charged. */
    unsigned graced_apis;
    double uncharged_seconds;
};

/* The APIs that ran out of time in one call. */
struct timeouts {
    unsigned hung;          /* they had a fair chance */
    unsigned short_of_time; /* they had too little time to tell */
    unsigned interrupted;   /* they were at work when their turn ended */
};

/* `given_ms` is the caller's hard limit, or 0 for the default. Only a default grants grace, to
 * those of `apis` that are a vendor's. */
struct budget budget_start(double now, uint32_t given_ms, bool refreshes, unsigned apis);

double budget_grace_left(const struct budget *budget, enum accel_api api);
/* Moves the deadline on by `seconds` of waiting for the API's driver, as far as the grace lasts. */
void budget_extend(struct budget *budget, enum accel_api api, double seconds);
/* All the time that the API's driver could have in this call. */
double budget_offered(const struct budget *budget, enum accel_api api);
/* The silence after which a running kernel or a worker counts as hung. */
double budget_hang_seconds(const struct budget *budget);
/* Notes that the API's driver was still starting or compiling after so long. Returns whether that
 * was a fair chance. */
bool timeouts_add(struct timeouts *timeouts, const struct budget *budget, enum accel_api api,
                  double waited_seconds);
