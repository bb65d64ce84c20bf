/* How much smaller than its input each part's result is. */
#include "model/estimate/downsampling.h"
#include "model/estimate/paths.h"

#include <math.h>

enum { SMALL_PATCH = 4, OVERLAPPING_PATCH = 7, LARGE_PATCH = 8, HUGE_KERNEL = 11 };
enum { DEEPEST_STAGE = 3, WIDE_KERNEL = 8 };

/* The side of the patches into which the stem cuts an image, or 0. */
static double patch_side(const struct network_part *stem)
{
    if (stem->side == OVERLAPPING_PATCH && path_has(stem->name, "patch_embed*"))
        return SMALL_PATCH;
    return stem->side == SMALL_PATCH || (stem->side >= LARGE_PATCH && stem->side != HUGE_KERNEL)
               ? stem->side
               : 0;
}

/* After large patches the resolution stays. After small ones it halves as the width doubles. */
static void place_after_patches(struct network *network, const struct network_part *stem)
{
    const double patch = patch_side(stem);
    network->windowed = patch < LARGE_PATCH;
    if (network->positions > 1)
        network->image_side = patch * floor(sqrt(network->positions));
    double stage = 0;
    for (struct network_part *part = network->parts + network->count; part > network->parts;) {
        part--;
        if (part->source != SOURCE_IMAGE || !part_is_gemm(part))
            continue;
        /* A depthwise convolution may be wider than its block, so it goes with what follows it. */
        const double width = part->window > 1 ? part->out : fmin(part->in, part->out);
        if (network->windowed && (part->in > 1 || part == stem))
            stage = fmin(fmax(round(log2(width / stem->out)), 0), DEEPEST_STAGE);
        /* An even kernel that keeps the width thins out an attention's keys. */
        const bool thins = part->in == part->out && !fmod(part->side, 2);
        part->shrink = patch * exp2(stage) * (thins ? part->side : 1);
    }
}

/* A wide kernel over raw samples steps by half its width. After that, the front end of a
 * transformer halves at every convolution, and any other network where it widens. */
static void place_signal(struct network *network)
{
    const struct network_part *previous = NULL;
    bool front = true;
    FOR_EACH(part, network->parts, network->count) {
        front &= !previous || part->role != ROLE_LINEAR;
        if (part->source != SOURCE_SIGNAL || part->role != ROLE_CONV)
            continue;
        if (!previous)
            part->shrink = part->in == 1 && part->side >= WIDE_KERNEL ? floor(part->side / 2) : 1;
        else if (network->has_attention ? front && part->side < WIDE_KERNEL
                                        : part->side > 1 && part->out > previous->out)
            part->shrink = fmin(previous->shrink * 2, (double)MAX_DIM);
        else
            part->shrink = previous->shrink;
        previous = part;
    }
}

void network_guess_strides(struct network *network)
{
    struct network_part **convs = reading_alloc(network->reading, network->count, sizeof *convs);
    size_t count = 0;
    FOR_EACH(part, network->parts, network->count)
        if (part_is_image_conv(part) && !part->pooled)
            convs[count++] = part;
    const bool patches = count && patch_side(convs[0]);
    if (patches) {
        place_after_patches(network, convs[0]);
    } else if (count) {
        network->windowed = true;
        backbone_guess_strides(network, convs, count);
    }
    place_signal(network);

    /* The others keep the resolution that reaches them. */
    for (size_t i = 1; i < network->count; i++) {
        struct network_part *part = &network->parts[i];
        const bool placed = part_is_image_conv(part) ||
                            (part->role == ROLE_CONV && part->source == SOURCE_SIGNAL) ||
                            (patches && part->source == SOURCE_IMAGE && part_is_gemm(part));
        if ((!placed || part->pooled) && part->source == part[-1].source)
            part->shrink = part[-1].shrink;
    }
}
