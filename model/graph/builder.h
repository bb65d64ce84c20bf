/* Adds layers, inputs and outputs to the workload that is being read. */
#pragma once

#include "model/graph/tensor.h"

/* Copies the layer with its name and those of its inputs that are not UNKNOWN, and returns its
 * index. `op` must outlast the workload. A layer whose `repeats` is later set to 0 is dropped. */
int builder_add_layer(struct reading *reading, const struct layer *layer);
/* Adds a layer of a graph that we build ourselves. It turns `x`, and `other` unless that is NULL,
 * into the tensor that is returned. */
struct tensor builder_apply(struct reading *reading, struct layer layer, const struct tensor *x,
                            const struct tensor *other, struct shape shape);

struct port builder_port(const char *name, const struct tensor *tensor);
void builder_add_input(struct reading *reading, struct port port);
void builder_add_output(struct reading *reading, struct port port);

/* The layers that one branch of a conditional has added. */
struct branch_layers {
    size_t first, end;
};

/* Data decides which branch runs, so only the costlier one is kept. Returns whether that is `b`. */
bool builder_keep_costlier(struct reading *reading, struct branch_layers a, struct branch_layers b);
