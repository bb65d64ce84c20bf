/* The name of a model on the Hugging Face hub: hf://org/name[@revision][/path]. Everything that a
 * parsed name holds is safe in a local path and between a shell's double quotes. */
#pragma once

#include "base/text.h"

#define HUB_SCHEME "hf://"

enum { HUB_PATH_BYTES = 512, HUB_COMMAND_BYTES = 3072 };

struct hub_name {
    char repository[200];
    char revision[128];        /* empty for the main branch */
    char path[HUB_PATH_BYTES]; /* of a file or a folder in it; empty for the whole */
};

static inline bool hub_name_is(const char *model)
{
    return starts_with(model, HUB_SCHEME);
}

/* `text` is what follows the scheme. */
bool hub_name_parse(const char *text, struct hub_name *name);
bool hub_path_is_safe(const char *path);
/* Writes the name without its path. */
const char *hub_name_root(const struct hub_name *name, char text[PATH_BYTES]);

/* The length of a path without its "-00001-of-00004.gguf", or 0 if it is no shard's. */
size_t hub_shard_stem(const char *path);

/* Gives the command that downloads the model, and the path that it then has. Returns false for a
 * model that is not on the hub. */
bool hub_name_download(const char *model, char command[HUB_COMMAND_BYTES], char path[PATH_BYTES]);
