/* Stacks are the small graphs that a calibration times. Each repeats one kind of layer, at a size
 * that it has in real networks. */
#pragma once

#include "base/json.h"
#include "model/reading.h"

struct stack_options {
    int batch;
    int depth;            /* This multiplies the number of repeats, if the stack can be repeated. */
    bool adds_bias_apart; /* as ONNX's exporters do after a matmul */
};

extern const size_t stack_count;

/* A small stack shows the cost of a launch, so it keeps its size on every device. */
bool stack_is_small(size_t index);
/* In model.c. Returns its workload, or NULL when memory is short. The object `graph`, which may be
 * NULL, receives the same layers as runners/protocol.h describes them. */
struct accel_workload *model_make_stack(size_t index, struct stack_options options,
                                        struct json *graph);
/* Does that for a reading. */
void stack_build(struct reading *reading, size_t index, struct stack_options options,
                 struct json *graph);
