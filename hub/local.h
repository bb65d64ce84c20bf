/* Models that other programs have downloaded. Nothing here uses the network. */
#pragma once

#include "core/hub_name.h"

/* Finds the snapshot of a revision, which may be empty, in a models--org--name folder. */
bool local_find_snapshot(const char *folder, const char *revision, char path[PATH_BYTES]);
/* Finds the name's file or folder in huggingface_hub's cache. */
bool local_find_hub_model(const struct hub_name *name, char path[PATH_BYTES]);

/* Finds the GGUF file of [host/][namespace/]model[:tag] in Ollama's store. Without such a model it
 * succeeds with an empty path. */
int local_find_ollama_model(const char *name, char path[PATH_BYTES], struct accel_error *error);
