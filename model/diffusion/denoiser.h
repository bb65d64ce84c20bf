/* One step of a diffusion model. The sizes of its layers are those of its tensors, and a tensor's
 * name says whether it works on the image, on the prompt or on the timestep. */
#pragma once

#include "model/weights.h"

struct denoiser {
    struct reading *reading;
    const struct json *config;
    struct stored_tensors tensors;
    enum precision precision;

    /* denoiser_survey sets these. */
    int levels;        /* of a UNet's resolutions; 0 for a transformer */
    bool has_text;     /* Some of its weights work on a prompt. */
    bool has_cross;    /* The image attends to the prompt in layers of their own. */
    bool has_streams;  /* The image and the prompt attend together, each with its own weights. */
    bool has_classes;  /* It is told a class. */
    bool embeds_scale; /* It is told the guidance scale, and so needs no second pass. */

    /* The caller sets these. The grid is of latent pixels for a UNet, and else of patches. */
    double batch, frames, height, width, text_tokens;
};

void denoiser_survey(struct denoiser *denoiser);
void denoiser_add_layers(const struct denoiser *denoiser);
