/* Where a convolutional network for images halves its resolution. */
#include "model/estimate/downsampling.h"

#include "model/estimate/paths.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { LARGE_KERNEL = 7, HUGE_KERNEL = 11, LARGEST_SHRINK = 128, MAX_SEARCHED = 1000 };
enum { SMALLEST_PHOTO = 100, THUMBNAIL = 32, MOST_THUMBNAIL_CLASSES = 100 };

static const char neck_words[] = "up up1 up2 up3 up4 up5 ups up_* upconv* upsample* dec* fpn neck";

/* One halving that has left no sign is a pool after the stem; more are spread over the depth. */
static void add_missing(const struct backbone *backbone, struct downsamplings *downsamplings,
                        int wanted)
{
    const int missing = wanted - downsamplings->count;
    for (int i = 0; i < missing && backbone->count > 1; i++)
        downsamplings_add(downsamplings,
                          1 + (backbone->count - 1) * i * i / (size_t)(missing * missing));
}

/* A neck or a decoder climbs back up. It has such a name, or follows a gap after the widest part.
 */
static size_t neck_start(struct network_part **convs, size_t count, bool has_head)
{
    size_t widest = 0;
    for (size_t i = 0; i < count; i++)
        widest = convs[i]->out > convs[widest]->out ? i : widest;
    for (size_t i = 1; i < count; i++) {
        const size_t shared = paths_share(convs[i - 1]->name, convs[i]->name);
        const char *before = convs[i - 1]->name + shared, *after = convs[i]->name + shared;
        const bool skips = isdigit((unsigned char)*before) && path_piece_after(before) &&
                           path_piece_number(after, NULL) > path_piece_number(before, NULL) + 1;
        if (path_has(after, neck_words) || (!has_head && i > widest && skips))
            return i;
    }
    return count;
}

/* Each block of a neck works at the resolution at which the backbone first was as wide. */
static void place_neck(const struct backbone *backbone, size_t count)
{
    struct network_part **convs = backbone->convs;
    for (size_t i = backbone->count, end; i < count; i = end) {
        end = backbone_stage_end(backbone, i, count);
        double width = 1;
        for (size_t j = i; j < end;
             j++) /* a transposed kernel, often even, lists its input first */
            width = fmax(width, fmod(convs[j]->side, 2) ? convs[j]->out : convs[j]->in);
        size_t match = 0;
        while (match + 1 < MIN(backbone->count, MAX_SEARCHED) && convs[match]->out < width)
            match++;
        const double narrower = exp2(floor(log2(fmax(convs[match]->out / width, 1))));
        for (size_t j = i; j < end; j++)
            convs[j]->shrink =
                fmax(convs[match]->shrink / narrower, 1) * (fmod(convs[j]->side, 2) ? 1 : 2);
    }
}

/* The side of the map that the head flattens; 1 if it pools, and 0 if there is no head. */
static double head_side(const struct network *network, const struct network_part *last)
{
    for (const struct network_part *part = last; part < network->parts + network->count; part++) {
        const double side = sqrt(part->in * part->window / last->out);
        if (part->pooled && !part->gate)
            return side >= 3 && side == floor(side) ? side : 1;
    }
    return 0;
}

/* Networks for thumbnails have few classes, and work at full size for a while: through a stage of
 * the stem's width, or because their pools leave no room for more. */
static bool takes_thumbnails(const struct network *network, const struct backbone *backbone,
                             const struct downsamplings *pools, const struct downsamplings *stages)
{
    struct network_part **convs = backbone->convs;
    size_t next = 1;
    while (next < backbone->count && convs[next]->side == 1)
        next++;
    return convs[0]->side == 3 &&
           network->parts[network->count - 1].out <= MOST_THUMBNAIL_CLASSES &&
           (pools->count == HALVINGS - 1 ||
            (stages->count && next < backbone->count && next >= stages->at[0] &&
             convs[next]->in == convs[0]->out));
}

/* Gives each part its own stride as `shrink`. */
static void set_strides(struct network *network, const struct backbone *backbone, double flattened,
                        bool has_neck)
{
    struct network_part **convs = backbone->convs, *stem = convs[0];
    const struct downsamplings pools = downsamplings_at_pools(backbone),
                               stages = downsamplings_at_stages(backbone);
    const bool thumbnails = flattened == 1 && takes_thumbnails(network, backbone, &pools, &stages);
    /* Older classifiers, and networks that give back a whole image, begin at full size too. */
    const bool doubled_stem = backbone->count > 1 && convs[1]->side > 1 &&
                              convs[1]->in == stem->out && convs[1]->out == stem->out;
    network->plain = flattened > 1 || (doubled_stem && (has_neck || !flattened));
    const bool full_size = thumbnails || network->plain, large_stem = stem->side >= LARGE_KERNEL;
    stem->shrink = stem->side >= HUGE_KERNEL ? 4 : large_stem || !full_size ? 2 : 1;
    if (thumbnails)
        network->image_side = THUMBNAIL;

    struct downsamplings downsamplings = pools;
    if (pools.count < 2) {
        const int wanted = thumbnails ? stages.count - 1 : HALVINGS - 1 - large_stem;
        downsamplings = stages.count ? stages : downsamplings_at_widenings(backbone, wanted);
        downsamplings_keep_last(&downsamplings, wanted);
        if (!full_size &&
            stem->weight->shape.rank == 4) /* networks for video seldom pool so early */
            add_missing(backbone, &downsamplings, HALVINGS - 1);
    }
    FOR_EACH(at, downsamplings.at, downsamplings.count)
        convs[*at]->shrink *= 2;
}

void backbone_guess_strides(struct network *network, struct network_part **convs, size_t count)
{
    const double flattened = head_side(network, convs[count - 1]);
    struct backbone backbone = {.convs = convs,
                                .count = neck_start(convs, count, flattened),
                                .shared = strlen(convs[0]->name)};
    for (size_t i = 0; i < count; i++)
        backbone.shared = MIN(backbone.shared, paths_share(convs[0]->name, convs[i]->name));
    set_strides(network, &backbone, flattened, backbone.count < count);
    for (size_t i = 1; i < backbone.count; i++)
        convs[i]->shrink = fmin(convs[i]->shrink * convs[i - 1]->shrink, LARGEST_SHRINK);
    place_neck(&backbone, count);

    /* A pool comes before the flattening. Networks for photographs take other sizes too. */
    const double side = flattened * 2 * convs[count - 1]->shrink;
    if (flattened > 1 && side < SMALLEST_PHOTO)
        network->image_side = side;
}
