#include "model/estimate/downsampling.h"

#include "model/estimate/paths.h"

#include <ctype.h>
#include <string.h>

enum { FEWEST_STAGES = 3, MOST_STAGES = 4, FEWEST_IN_A_STAGE = 3, NEARBY = 4 };

#define WIDER 1.25
#define MUCH_WIDER 1.6

void downsamplings_add(struct downsamplings *downsamplings, size_t at)
{
    if (downsamplings->count < MAX_SIGNS)
        downsamplings->at[downsamplings->count++] = at;
}

void downsamplings_keep_last(struct downsamplings *downsamplings, int count)
{
    count = MIN(count, downsamplings->count);
    memmove(downsamplings->at, downsamplings->at + downsamplings->count - count,
            count * sizeof *downsamplings->at);
    downsamplings->count = count;
}

/* Whether a numbered sequence skips more before this convolution than an activation explains. */
static bool follows_gap(const struct network_part *conv)
{
    const size_t shared = paths_share(conv[-1].name, conv->name);
    const char *before = conv[-1].name + shared, *after = conv->name + shared;
    const long skipped = path_piece_number(after, NULL) - path_piece_number(before, NULL) - 1;
    return isdigit((unsigned char)*before) && isdigit((unsigned char)*after) &&
           skipped == (path_piece_after(before) ? 1 : 2);
}

size_t backbone_stage_end(const struct backbone *backbone, size_t first, size_t limit)
{
    const char *name = backbone->convs[first]->name, *piece = name + backbone->shared, *end = NULL;
    while (piece && path_piece_number(piece, &end) == UNKNOWN)
        piece = path_piece_after(piece);
    size_t next = first + 1;
    while (end && next < limit && !strncmp(backbone->convs[next]->name, name, end - name) &&
           !isdigit((unsigned char)backbone->convs[next]->name[end - name]))
        next++;
    return next;
}

struct downsamplings downsamplings_at_pools(const struct backbone *backbone)
{
    struct downsamplings downsamplings = {0};
    for (size_t i = 1; i < backbone->count; i++)
        if (follows_gap(backbone->convs[i]))
            downsamplings_add(&downsamplings, i);
    return downsamplings;
}

static bool has_depthwise(const struct backbone *backbone, size_t first, size_t end)
{
    while (first < end && backbone->convs[first]->in > 1)
        first++;
    return first < end;
}

struct downsamplings downsamplings_at_stages(const struct backbone *backbone)
{
    struct downsamplings downsamplings = {0};
    size_t previous = 0;
    double width = 0;
    int stages = 0;
    for (size_t i = backbone_stage_end(backbone, 0, backbone->count), end; i < backbone->count;
         i = end) {
        end = backbone_stage_end(backbone, i, backbone->count);
        /* A lone widening convolution in the same sequence is the stage's way in. */
        const struct network_part *lone = backbone->convs[previous];
        const bool leads_in = previous && previous == i - 1 && lone->side > 1 &&
                              isdigit((unsigned char)lone->name[backbone->shared]);
        /* A stage of depthwise blocks that barely widens keeps its size. */
        const bool stays =
            has_depthwise(backbone, i, end) && backbone->convs[end - 1]->out <= width * WIDER;
        if (end - i >= FEWEST_IN_A_STAGE && !stays)
            downsamplings_add(&downsamplings, i - leads_in);
        stages += end - i >= FEWEST_IN_A_STAGE;
        previous = i;
        width = backbone->convs[end - 1]->out;
    }
    if (downsamplings.count < FEWEST_STAGES || stages > MOST_STAGES)
        downsamplings.count = 0;
    return downsamplings;
}

/* The width that a convolution's block hands on: its own, or that of the projection after it. */
static double block_width(const struct backbone *backbone, size_t index)
{
    const struct network_part *conv = backbone->convs[index], *before = backbone->convs[index - 1];
    /* Sorting may have put a depthwise convolution's projection before it. */
    const bool projected = conv->in == 1 && before->side == 1 && before->in == conv->out;
    const size_t kinship = projected ? paths_share(before->name, conv->name) : 0;
    for (size_t i = index + 1; i < MIN(index + NEARBY, backbone->count); i++) {
        const struct network_part *next = backbone->convs[i];
        if (next->side > 1 || paths_share(next->name, conv->name) < kinship)
            break;
        if (next->in == conv->out)
            return next->out;
    }
    return projected ? before->out : conv->out;
}

/* Where blocks have branches of many widths, only what enters them tells the trunk's. */
static struct downsamplings find_wider_inputs(const struct backbone *backbone)
{
    struct downsamplings downsamplings = {0};
    double width = backbone->convs[0]->out;
    for (size_t i = 1; i < backbone->count; i++) {
        const struct network_part *conv = backbone->convs[i];
        if (conv->side == 1 && conv->in > width * MUCH_WIDER) {
            downsamplings_add(&downsamplings, i);
            width = conv->in;
        }
    }
    return downsamplings;
}

struct downsamplings downsamplings_at_widenings(const struct backbone *backbone, int wanted)
{
    struct downsamplings downsamplings = {0};
    double width = backbone->convs[0]->out, growth[MAX_SIGNS];
    int blocks = 0, first = 0;
    bool last_widens = false;
    for (size_t i = 1; i < backbone->count && downsamplings.count < MAX_SIGNS; i++) {
        if (backbone->convs[i]->side == 1)
            continue;
        growth[downsamplings.count] = block_width(backbone, i) / width;
        width = block_width(backbone, i);
        last_widens = growth[downsamplings.count] >= WIDER;
        if (last_widens)
            downsamplings_add(&downsamplings, i);
        first = blocks++ ? first : downsamplings.count;
    }
    if (downsamplings.count <= wanted)
        return downsamplings;
    if (downsamplings.count >= 2 * (HALVINGS - 1))
        return find_wider_inputs(backbone);

    /* Where there are too many, the first block keeps its size, and so do the late ones but for the
     * one that widens most. The very last prepares for the head. */
    const int late = first + wanted - 1;
    const int end = downsamplings.count - (last_widens || downsamplings.count - late > 2);
    int best = late;
    for (int i = late; i < end; i++)
        best = growth[i] > growth[best] ? i : best;
    downsamplings.at[late] = downsamplings.at[best];
    downsamplings.count = late + 1;
    return downsamplings;
}
