#include "model/diffusion/components.h"

#include "base/text.h"
#include "model/files.h"
#include "model/formats.h"
#include "model/names.h"

#include <string.h>

/* Returns false if there is no such file. */
static bool open_inside(struct reading *reading, const char *component, const char *name,
                        bool is_needed)
{
    const size_t size = strlen(component) + strlen(name) + 2;
    char *path = text_set(reading_alloc(reading, size, 1), size, "%s/%s", component, name);
    if (!is_needed && !files_have(reading, path))
        return false;
    files_switch(reading, path);
    return true;
}

const struct json *component_config(struct reading *reading, const char *component)
{
    return open_inside(reading, component, "config.json", false)
               ? reading_json(reading, 0, reading->size)
               : NULL;
}

static void list_shards(struct reading *reading, const char *component,
                        struct stored_tensors *tensors)
{
    struct names shards = {0};
    JSON_FOR_MEMBERS(shard, json_get(reading_json(reading, 0, reading->size), "weight_map")) {
        const char *name = json_text(shard);
        if (!name || names_get(&shards, name))
            continue;
        names_put(reading, &shards, name, (void *)shard);
        open_inside(reading, component, name, true);
        checkpoint_list_tensors(reading, tensors);
    }
}

bool component_list_tensors(struct reading *reading, const char *component,
                            struct stored_tensors *tensors)
{
    static const char *const variants[] = {"", ".fp16", ".bf16"};
    /* A variant's word goes between the two halves. */
    static const char *const files[][2] = {
        {"diffusion_pytorch_model", ".safetensors"},
        {"diffusion_pytorch_model.safetensors.index", ".json"},
        {"diffusion_pytorch_model.safetensors", ".index.json"},
        {"model", ".safetensors"},
        {"model.safetensors.index", ".json"},
        {"model.safetensors", ".index.json"},
        {"diffusion_pytorch_model", ".bin"},
        {"diffusion_pytorch_model.bin.index", ".json"},
        {"pytorch_model", ".bin"},
        {"pytorch_model.bin.index", ".json"},
    };
    char name[64];
    FOR_EACH(file, files, LENGTH(files))
        FOR_EACH(variant, variants, LENGTH(variants)) {
            SET_TEXT(name, "%s%s%s", (*file)[0], *variant, (*file)[1]);
            if (!open_inside(reading, component, name, false))
                continue;
            if (ends_with(name, ".json"))
                list_shards(reading, component, tensors);
            else
                checkpoint_list_tensors(reading, tensors);
            return true;
        }
    return false;
}
