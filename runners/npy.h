/* NumPy's .npy and .npz files. Arrays of objects are pickles, and are refused. */
#pragma once

#include "core/workload.h"
#include "runners/tensor.h"

enum { MAX_NPY_BYTES = 1 << 30, MAX_ARRAYS = 1024 };

struct npy_array {
    char name[256]; /* The array of a .npy file is called arr_0, as an unnamed one in a .npz is. */
    struct element_type type;
    bool is_big_endian, is_column_major;
    int rank;
    int64_t dims[MAX_RANK];
    size_t count;
    const uint8_t *data;
};

struct npy_file {
    struct npy_array *arrays;
    size_t count;
    struct arena arena; /* It holds all but the file's own bytes, into which arrays may point. */
};

/* `file` starts zeroed, and its arena must be freed. Returns NULL, or what is wrong. */
const char *npy_parse(const uint8_t *bytes, size_t size, struct npy_file *file);
/* `index` counts in row-major order, whatever the file's is. */
double npy_value(const struct npy_array *array, size_t index);
