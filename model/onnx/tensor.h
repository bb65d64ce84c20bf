/* What is known of a value in an ONNX graph. */
#ifndef MODEL_ONNX_TENSOR_H
#define MODEL_ONNX_TENSOR_H

#include "model/reading.h"

/* Only tensors this small have their values followed: enough for shapes, and never a weight. */
enum { MAX_VALUES = 128, MAX_STORED_FLOATS = 8 };

/* TensorProto.DataType */
enum type {
    TYPE_NONE,
    TYPE_FP32,
    TYPE_UINT8,
    TYPE_INT8,
    TYPE_UINT16,
    TYPE_INT16,
    TYPE_INT32,
    TYPE_INT64,
    TYPE_STRING,
    TYPE_BOOL,
    TYPE_FP16,
    TYPE_FP64,
    TYPE_UINT32,
    TYPE_UINT64,
    TYPE_COMPLEX64,
    TYPE_COMPLEX128,
    TYPE_BF16,
    TYPE_UINT4 = 21,
    TYPE_INT4,
};

struct type_facts {
    const char *name;
    int bits;
    bool is_float, is_signed;
};

const struct type_facts *type_facts(int type);

struct tensor {
    int type, rank;
    int64_t dims[MAX_RANK];
    double *values; /* NULL if unknown; a single unknown element is NAN */

    bool absent;     /* an optional input that is left out */
    bool guessed;    /* the shape, or something that it came from, is a guess */
    bool constant;   /* does not depend on the model's input data */
    bool quantized;  /* 8-bit codes, or the floats just made from them */
    bool stored;     /* in the file, and not yet counted among its weights */
    int stored_type; /* of the weights that a constant was made from */
    int layer;       /* that produces it, or UNKNOWN */

    bool is_sequence; /* then the shape means nothing */
    struct tensor **items;
    size_t item_count;
};

struct tensor *tensor_new(struct reading *reading);
/* The product of the axes from `first` up to `end`. */
double tensor_span(const struct tensor *tensor, int first, int end);
double tensor_elements(const struct tensor *tensor);
double tensor_bytes(const struct tensor *tensor);
bool tensor_same_shape(const struct tensor *a, const struct tensor *b);
void tensor_copy_shape(struct tensor *to, const struct tensor *from);

/* These refuse a size that is negative, unknown or too large, and an axis too many. */
bool tensor_set_dim(struct tensor *tensor, int axis, double size);
bool tensor_push_dim(struct tensor *tensor, double size);
bool tensor_set_shape(struct tensor *tensor, int rank, const double *sizes);

/* Gives the tensor zeroed values if it is small enough, and returns how many. */
size_t tensor_make_values(struct reading *reading, struct tensor *tensor);

#endif
