/* Puts a workload together, the same way for every format. */
#ifndef MODEL_GRAPH_BUILDER_H
#define MODEL_GRAPH_BUILDER_H

#include "model/reading.h"

/* Copies the layer with its name and inputs, and returns its index. `op` must outlast the
 * workload. A layer whose `repeats` is later set to 0 is dropped. */
int builder_add_layer(struct reading *reading, const struct layer *layer);
void builder_add_input(struct reading *reading, const struct port *port);
void builder_add_output(struct reading *reading, const struct port *port);

/* Applies the batch factor, --weights and --train, and works out the totals and the file's
 * precision. */
void builder_finish(struct reading *reading);

/* The first option given that only a model which generates can take, or NULL. */
const char *builder_generation_option(const struct accel_options *options);

/* For builder_finish: in training.c and in requantize.c. */
void training_add(struct reading *reading);
void weights_requantize(struct reading *reading);

#endif
