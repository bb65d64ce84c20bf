#include "model/preprocessor.h"

#include "model/sidecar.h"

const struct json *preprocessor_read(struct reading *reading)
{
    const struct json *settings = sidecar_read(reading, PREPROCESSOR_CONFIG);
    if (settings)
        return settings;
    /* Since version 5, transformers saves the parts of a processor in one file. */
    const struct json *parts = sidecar_read(reading, "processor_config.json");
    settings = json_get(parts, "image_processor");
    return settings ? settings : json_get(parts, "feature_extractor");
}

/* A size is a number, a list that ends with the two sides, or an object. */
static bool take_sides(const struct json *size, int64_t sides[2])
{
    static const char *const keys[] = {"height,max_height,shortest_edge,longest_edge",
                                       "width,max_width,shortest_edge,longest_edge"};
    const size_t length = json_length(size);
    for (size_t i = 0; i < 2; i++)
        sides[i] = length >= 2 ? sidecar_as_size(json_item(size, length - 2 + i))
                               : MAX(sidecar_as_size(size), sidecar_size(size, keys[i]));
    return sides[0] && sides[1];
}

struct image_size preprocessor_image_size(struct reading *reading, const struct json *settings)
{
    struct image_size size = {.source = PREPROCESSOR_CONFIG};
    const bool crops = !json_is(json_get(settings, "do_center_crop"), JSON_TYPE_FALSE);
    /* The edges of processors like Qwen2-VL's are numbers of pixels. */
    const bool has_sides = !json_get(settings, "merge_size");
    const struct json *padded = json_get(settings, "pad_size"); /* A number is only a multiple. */
    /* The last step decides, so they are tried from the last. */
    if ((json_is(padded, JSON_TYPE_OBJECT) && take_sides(padded, size.sides)) ||
        (crops && take_sides(json_get(settings, "crop_size"), size.sides)) ||
        (has_sides && take_sides(json_get(settings, "size"), size.sides)) ||
        take_sides(json_get(settings, "image_size"), size.sides))
        return size;
    const struct json *timm = json_get(sidecar_read(reading, "config.json"), "pretrained_cfg");
    size.source = "pretrained_cfg";
    return take_sides(json_get(timm, "input_size"), size.sides) ? size : (struct image_size){0};
}
