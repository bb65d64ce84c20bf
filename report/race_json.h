#ifndef REPORT_RACE_JSON_H
#define REPORT_RACE_JSON_H

#include "core/fields.h"
#include "core/results.h"

/* NULL when memory is short. */
json_t *race_json(const struct race_log *log);

#endif
