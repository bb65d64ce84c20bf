/* The decisions of a race by our own runners. They depend only on the times and outputs so far. */
#pragma once

#include "base/json.h"
#include "core/results.h"

/* Returns the median of its rounds, or NAN before the first. */
double rules_latency(const struct race_entry *entry);
/* Returns the fastest that could be chosen, or NULL. */
const struct race_entry *rules_leader(const struct race_log *log);
/* Whether more rounds could not make it the winner. */
bool rules_is_beaten(const struct race_entry *entry, const struct race_entry *leader);
/* Whether those that are left need another round. `rounds` is the caller's count, or 0. */
bool rules_need_round(const struct race_entry *const *left, size_t count, int rounds);

/* These two take the "outputs" of runners/protocol.h. */

/* Returns the largest relative error of any output, or NAN if none can be compared. */
double rules_output_error(const struct json *outputs, const struct json *reference);
/* Counts the values that are NaN, and the infinities beyond those that the reference has. */
double rules_non_finite(const struct json *outputs, const struct json *reference);
