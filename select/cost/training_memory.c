#include "select/cost/training_memory.h"

#include "base/option_names.h"
#include "core/training.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Allocators hold more memory than the live tensors need. */
#define GPU_SLACK 1.2
#define CPU_SLACK 1.4
/* On a CPU, tensors of under 32 MiB also leave holes in the heap. Larger ones are mapped. */
#define SMALL_BLOCK_SHARE 0.4
#define MOST_SMALL_BLOCK_BYTES (1.5 * GIB)
/* The first step also loads and generates this much code there. */
#define CPU_BASE_BYTES (128 * MIB)

enum { USUAL_LORA_RANK = 16 };

/* The changes that save memory, and their useful combinations, the mildest first. */
enum { CHECKPOINTS = 1, LORA = 2, HALVES = 4, QUANTIZES = 8 };

static const unsigned ways[] = {CHECKPOINTS,
                                LORA,
                                LORA | CHECKPOINTS,
                                LORA | HALVES,
                                LORA | HALVES | CHECKPOINTS,
                                LORA | HALVES | QUANTIZES,
                                LORA | HALVES | QUANTIZES | CHECKPOINTS};

/* Trained weights count three times, for Adam's two moments. Gradients are allocated while
 * activations are freed, so the smaller of the two counts half. */
static double step_bytes(const struct memory_model *memory, const struct training *training,
                         double batch)
{
    const struct cost_scenario *scenario = memory->scenario;
    const bool autocast = scenario->precision != FP32;
    const double trained = training->frozen_parameters
                               ? training->trained_parameters * sizeof(float)
                               : scenario->workload->weight_bytes;
    const double copies = autocast                 ? trained / 2 + 2 * training->copied_parameters
                          : training->packed_bytes ? 4 * training->copied_parameters
                                                   : 0;
    const double stored =
        (autocast ? training->autocast_activation_bytes : training->activation_bytes) +
        (scenario->on_cpu ? training->cpu_extra_bytes : 0);
    const double live = stored * batch / training->batch + copies;
    const double activations =
        scenario->on_cpu ? live * CPU_SLACK + fmin(live * SMALL_BLOCK_SHARE, MOST_SMALL_BLOCK_BYTES)
                         : live * GPU_SLACK;
    /* On a GPU the optimizer updates all weights at once, through a copy. */
    return (scenario->on_cpu ? CPU_BASE_BYTES : memory->base_bytes) +
           training_frozen_bytes(training, scenario->precision) + 3 * trained +
           fmax(fmax(activations, trained) + fmin(activations, trained) / 2,
                scenario->on_cpu ? 0 : 2 * trained);
}

void training_memory_fit(const struct memory_model *memory, struct candidate *candidate)
{
    const struct training *training = &memory->scenario->workload->training;
    double batch = 0;
    for (int bit = 30; bit >= 0; bit--)
        if (step_bytes(memory, training, batch + BIT(bit)) <= memory->available)
            batch += BIT(bit);
    candidate->max_batch = isnan(memory->available) ? NAN : batch;
    candidate->memory_bytes = ceil(step_bytes(memory, training, training->batch));
}

static unsigned changes_in_use(const struct training *training)
{
    return training->gradient_checkpointing * CHECKPOINTS | (training->lora_rank ? LORA : 0) |
           (training->frozen_precision != FP32 ? HALVES : 0) |
           (training->packed_bytes ? QUANTIZES : 0);
}

/* Adapters are for a model that works mostly in linear layers, and that is not partly frozen
 * already. Only a model with a config can be loaded in another format. */
static unsigned possible_changes(const struct accel_workload *workload)
{
    double lead = 0;
    bool has_config = false;
    FOR_EACH(layer, workload->layers, workload->layer_count) {
        lead += layer->kind == LAYER_MATMUL ? layer_macs(layer) : -layer_macs(layer);
        has_config |= layer->block && strcmp(workload->format, "pt2") != 0;
    }
    return CHECKPOINTS | (lead > 0 && !workload->training.frozen_parameters ? LORA : 0) |
           (has_config ? HALVES | QUANTIZES : 0);
}

static bool would_fit(const struct memory_model *memory, unsigned changes, struct layer_step *steps)
{
    const struct accel_workload *workload = memory->scenario->workload;
    struct training training = workload->training;
    training.gradient_checkpointing |= changes & CHECKPOINTS;
    training.lora_rank = changes & LORA ? USUAL_LORA_RANK : training.lora_rank;
    training.frozen_precision = changes & HALVES ? BF16 : training.frozen_precision;
    training.quantizes |= changes & QUANTIZES;
    training_size(workload, &training, steps);
    return step_bytes(memory, &training, training.batch) <= memory->available;
}

static void add_way(const struct accel_options *options, unsigned changes,
                    struct candidate *candidate)
{
    const char *checkpoints = OPTION(options, gradient_checkpointing);
    const bool is_flag = checkpoints[0] == '-';
    const struct label parts[] = {
        option_with(OPTION(options, lora), "%d", USUAL_LORA_RANK),
        option_with(OPTION(options, weights), "%s", changes & QUANTIZES ? "nf4" : "bf16"),
        option_with(checkpoints, "1")};
    const char *words[] = {changes & LORA ? parts[0].text : NULL,
                           changes & (HALVES | QUANTIZES) ? parts[1].text : NULL,
                           changes & CHECKPOINTS ? is_flag ? checkpoints : parts[2].text : NULL};
    const char *joint = candidate->fitting_training[0] ? " or " : "";
    FOR_EACH(word, words, LENGTH(words)) {
        if (*word)
            ADD_TEXT(candidate->fitting_training, "%s%s", joint, *word);
        joint = !*word ? joint : is_flag ? " " : " and ";
    }
}

bool training_memory_suggest(const struct memory_model *memory, const struct accel_options *options,
                             struct candidate *candidate)
{
    const struct accel_workload *workload = memory->scenario->workload;
    if (!workload->training.batch || !(candidate->memory_bytes > memory->available))
        return true;
    struct layer_step *steps = calloc(workload->layer_count + 1, sizeof *steps);
    if (!steps)
        return false;
    const unsigned possible = possible_changes(workload);
    unsigned first = 0;
    FOR_EACH(way, ways, LENGTH(ways)) {
        const unsigned changes = *way & ~changes_in_use(&workload->training);
        /* A second way is worth naming only if it does without a part of the first. */
        if (!changes || changes & ~possible || (first && !(first & ~changes)) ||
            !would_fit(memory, changes, steps))
            continue;
        add_way(options, changes, candidate);
        if (first)
            break;
        first = changes;
    }
    free(steps);
    return true;
}
