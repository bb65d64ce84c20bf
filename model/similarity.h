/* Whether two workloads can be the same model, judged without the values of their weights. */
#ifndef MODEL_SIMILARITY_H
#define MODEL_SIMILARITY_H

#include "base/text.h"
#include "core/workload.h"

/* Why they cannot, such as "they have 8.2 M and 30 M parameters"; empty if they can. */
struct label similarity_objection(const struct accel_workload *a, const struct accel_workload *b);

/* Why `other` cannot be fed what `model` is fed; empty if it can. An anchor's dynamic dimensions
 * count too.
 */
struct label similarity_of_inputs(const struct accel_workload *model,
                                  const struct accel_workload *other, bool is_anchor);

#endif
