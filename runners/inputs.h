/* The values that a runner in C gives a model: the user's, or made-up ones. */
#pragma once

#include "runners/runner.h"
#include "runners/tensor.h"

/* Answers the job "arrays". */
void inputs_describe_file(struct runner_job *job);
/* Fills `data` with the values of the request's input at `position`. */
void inputs_fill(struct runner_job *job, size_t position, struct element_type type, void *data,
                 size_t count);
