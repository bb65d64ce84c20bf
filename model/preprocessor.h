/* The sizes of the inputs that a model's publisher feeds it. */
#pragma once

#include "model/reading.h"

#define PREPROCESSOR_CONFIG "preprocessor_config.json"

struct image_size {
    int64_t sides[2];   /* the height and the width, or 0 */
    const char *source; /* where they are stated, for the assumption; or NULL */
};

/* Returns the settings of the image processor or feature extractor, or NULL. */
const struct json *preprocessor_read(struct reading *reading);
/* Returns what those settings, or else timm's, make of a square picture. */
struct image_size preprocessor_image_size(struct reading *reading, const struct json *settings);
