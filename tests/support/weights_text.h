/* Writes the small files of a model's folder from a few words of text. */
#pragma once

/* `tensors` is like "conv.weight 8,3,3,3; fc.weight 10,8", and `type` is F32, F16, BF16 or U8. The
 * data is a hole. Both return the scratch path. */
char *safetensors_file(const char *name, const char *type, const char *tensors);
/* The text has ' for ". */
char *json_file(const char *name, const char *text);
