/* A network as its weights suggest it: a row of parts, each of which is one weighted layer. */
#pragma once

#include "model/inputs.h"
#include "model/weights.h"

enum part_role {
    ROLE_CONV,
    ROLE_LINEAR,
    ROLE_RECURRENT, /* applied to the state, once a step */
    ROLE_LOOKUP,
    ROLE_NORM,
    ROLE_BATCH_NORM,
    ROLE_EXTRA, /* a bias, a class token, a table of positions: counted with a part */
};

/* The input from which a part's data comes. */
enum input_kind { SOURCE_IMAGE, SOURCE_SIGNAL, SOURCE_TOKENS, SOURCE_FEATURES, SOURCE_COUNT };

struct network_part {
    const char *name; /* the tensor's, without ".weight" */
    const struct stored_tensor *weight;
    enum part_role role;
    enum input_kind source;
    double in, out;         /* channels; `in` is one group's */
    double window, side;    /* a kernel's area and its longer side; otherwise 1 */
    double elements, bytes; /* with its extras */
    double shrink;          /* the input's side over its result's */
    bool pooled;            /* works on one vector a sample: a head, or a gate */
    bool gate;              /* scales the channels, as in squeeze-and-excitation */
    bool attends;           /* the last projection before an attention */
};

struct network {
    struct reading *reading;
    struct network_part *parts;
    size_t count;
    double positions;  /* the rows of an image's table of positions, or 0 */
    double image_side; /* that the weights imply, or 0 */
    bool has_attention, has_recurrence;
    bool windowed;                              /* its attention is local */
    bool plain;                                 /* without shortcuts */
    struct declared_shape inputs[SOURCE_COUNT]; /* nameless where there is none */
};

static inline bool part_is_gemm(const struct network_part *part)
{
    return part->role <= ROLE_RECURRENT;
}

static inline bool part_is_image_conv(const struct network_part *part)
{
    return part->role == ROLE_CONV && part->weight->shape.rank > 3;
}

/* The steps, in order. */
void network_find_parts(struct network *network, const struct stored_tensors *tensors);
void network_sort(struct network *network);
void network_lead_with_stem(struct network *network);
void network_find_branches(struct network *network);
void network_guess_strides(struct network *network);
void network_add_layers(struct network *network);
