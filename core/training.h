/* What a step of training keeps in memory, as PyTorch's autograd does. It follows from a workload's
 * layers and the way of training, so that other ways can be weighed without reading the model
 * again.
 */
#pragma once

#include "core/workload.h"

/* The operator of the layers that stand for LoRA's adapters. They follow the model's own. */
#define ADAPTER_OP "lora"

/* The part that a layer of the forward pass has in the step. */
struct layer_step {
    bool has_gradient;    /* a trained weight is in it or before it */
    bool passes_gradient; /* one is before it */
    bool trains_matrix;   /* and not just a bias */
    bool is_adapted;      /* LoRA adds an adapter beside it */
    bool is_recomputed;   /* by gradient checkpointing */
    double packed_bytes;  /* of weights that are dequantized for each use; otherwise 0 */
    size_t owner;         /* of its result's memory: itself, or what it is a view of */
    /* These describe that result. */
    bool kept;          /* It is saved for the backward pass. */
    bool shared;        /* It is saved without autocast, and copies of it are saved with. */
    bool narrow, wide;  /* Under autocast it is in 16 bits; but it is saved in fp32. */
    bool is_checkpoint; /* It is the input of a block that is recomputed. */
};

/* In a step that computes in `precision`. A base of 16 bits is cast to that, and one in fp32 stays.
 */
static inline double training_frozen_bytes(const struct training *training,
                                           enum precision precision)
{
    const bool is_narrow = precision != FP32 && training->frozen_precision != FP32;
    return training->packed_bytes +
           (training->frozen_parameters - training->packed_parameters) * (is_narrow ? 2 : 4);
}

/* Exports for inference fold them into the convolutions. */
bool training_restores_norms(const struct accel_workload *workload);

/* Fills in the sizes in `training` from its way of training. `steps` has one for each layer. */
void training_size(const struct accel_workload *workload, struct training *training,
                   struct layer_step *steps);
