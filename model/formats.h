/* The readers. Each fills reading->workload through the builder. */
#ifndef MODEL_FORMATS_H
#define MODEL_FORMATS_H

#include "model/reading.h"

bool onnx_recognises(const uint8_t *head, size_t length);
void onnx_read(struct reading *reading);

/* `name` begins with '@'. */
void builtin_read(struct reading *reading, const char *name);

/* The built-in workload that `path` would be with an '@', or NULL. */
const char *builtin_meant(const char *path);

/* Fails, saying what the file is, if its first bytes are those of something that we cannot read. */
void refuse_foreign(struct reading *reading, const uint8_t *head, size_t length);

#endif
