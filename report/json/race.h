#ifndef REPORT_JSON_RACE_H
#define REPORT_JSON_RACE_H

#include "core/fields.h"
#include "core/results.h"

/* Fills the empty object `json`. */
void race_to_json(struct json *json, const struct race_log *log);

#endif
