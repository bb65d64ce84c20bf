/* The JSON that torch.export writes, in the spellings of all its versions. */
#pragma once

#include "model/graph/tensor.h"

/* A field of a record, or a case of a union; NULL if it is absent or null. */
const struct json *pt2_get(const struct json *json, const char *name);
/* The same, as text; empty if it is none. */
const char *pt2_text(const struct json *json, const char *name);
/* The name of the tensor that an argument, or an item of a list of tensors, stands for; or NULL. */
const char *pt2_tensor_name(const struct json *argument);
/* The items of an argument that is a list of tensors; or NULL. */
const struct json *pt2_tensor_list(const struct json *argument);
/* The size that a symbolic expression had in the example; 0 if the file does not say. */
int64_t pt2_example_size(const struct json *expression);

/* Whether `name` is one of `names`, which have spaces between them. */
bool pt2_name_among(const char *name, const char *names);

enum dtype pt2_dtype(const struct json *meta);
