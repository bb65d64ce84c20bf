/* Sizes a transformer's inputs from the options, and sends them through it. */
#include "base/text.h"
#include "core/quantization.h"
#include "model/graph/builder.h"
#include "model/inputs.h"
#include "model/totals.h"
#include "model/transformer/pass.h"

#include <math.h>

enum { USUAL_PROMPT = 512, USUAL_GENERATION = 128, USUAL_CONTEXT = 4096 };

/* For one pass, unless the model takes fewer tokens. */
enum { USUAL_LENGTH = 128 };

#define USAGE(reading, ...) reading_fail(reading, ACCEL_ERROR_USAGE, REASON_USAGE, __VA_ARGS__)

static void add_output(const struct forward_pass *pass, int last)
{
    const struct layer *layer = &pass->reading->workload->layers[last];
    const double width = layer->kind == LAYER_MATMUL ? layer->n : pass->plan->width;
    const double tokens = floor(fmin(layer->output_elements / pass->batch / width, MAX_DIM));
    const struct tensor y = {.type = dtype_of_precision(pass->plan->precision),
                             .shape = tokens > 1 ? SHAPE(pass->batch, tokens, width)
                                                 : SHAPE(pass->batch, width)};
    builder_add_output(pass->reading, builder_port("output", &y));
}

/* Sets the pass's batch and tokens. A `length` of UNKNOWN is the options' to give. */
static void take_input(struct forward_pass *pass, int64_t length)
{
    const struct transformer *plan = pass->plan;
    struct declared_shape shape = (struct declared_shape[]){
        {"input_ids",
         2,
         {UNKNOWN, length},
         {"batch", length == UNKNOWN ? "sequence_length" : NULL},
         .holds_integers = true,
         .usual_size = (int64_t)fmin(plan->longest, USUAL_LENGTH)},
        {"pixel_values",
         4,
         {UNKNOWN, (int64_t)plan->channels, UNKNOWN, UNKNOWN},
         .symbols = {"batch", NULL, "height", "width"},
         .usual_size = (int64_t)plan->side},
        {"input_features",
         3,
         {UNKNOWN, (int64_t)plan->channels, (int64_t)plan->side},
         .symbols = {"batch"}},
    }[plan->medium];
    inputs_resolve(pass->reading, (struct declared_shape *[]){&shape}, 1);
    inputs_add(pass->reading, &shape,
               shape.holds_integers ? DTYPE_INT64 : dtype_of_precision(plan->precision));
    const double down = (double)shape.dims[2], across = (double)shape.dims[3];
    pass->batch = (double)shape.dims[0];
    pass->tokens =
        plan->medium == MEDIUM_TEXT ? (double)shape.dims[1]
        : plan->medium == MEDIUM_SPEECH
            ? floor(down / 2)
            : floor(down / plan->patch) * floor(across / plan->patch) + plan->extra_tokens;
    if (pass->batch < 1 || pass->tokens < 1)
        USAGE(pass->reading, "its input would be empty");
    if (plan->medium == MEDIUM_TEXT && plan->longest && pass->tokens > plan->longest)
        notes_add(&pass->reading->workload->warnings, REASON_PAST_CONTEXT,
                  "it was made for at most %.0f tokens", plan->longest);
    pass->seen = pass->encoded = pass->tokens;
}

static int encode(struct forward_pass *pass)
{
    const struct transformer *plan = pass->plan;
    const int x = pass_stack(pass, &plan->encoder, plan->decoder.count ? "enc.blk" : "blk",
                             pass_front(pass, plan->medium != MEDIUM_TEXT));
    pass_cross_keys(pass, x);
    return x;
}

/* The encoder of a text model has used the embeddings already. */
static int decode(struct forward_pass *pass)
{
    const struct transformer *plan = pass->plan;
    const bool reuses = pass->reuses_weights;
    pass->reuses_weights |= plan->encoder.count && plan->medium == MEDIUM_TEXT;
    const int x = pass_front(pass, false);
    pass->reuses_weights = reuses;
    return pass_stack(pass, &plan->decoder, plan->encoder.count ? "dec.blk" : "blk", x);
}

/* For a model that classifies or embeds, and for training. */
static void build_one_pass(struct forward_pass *pass)
{
    const struct transformer *plan = pass->plan;
    const struct accel_options *options = pass->reading->options;
    take_input(pass, options->prompt ? (int64_t)options->prompt : UNKNOWN);
    int x = plan->encoder.count ? encode(pass) : UNKNOWN;
    if (plan->medium == MEDIUM_SPEECH)
        pass->tokens = pass->seen = options->prompt ? options->prompt : USUAL_GENERATION;
    x = plan->decoder.count ? decode(pass) : x;
    pass->tokens = plan->pooled ? 1 : pass->tokens;
    add_output(pass, pass_back(pass, x));
}

/* What is not given shrinks to fit what is. */
void plan_count_tokens(struct reading *reading, const struct transformer *plan,
                       struct language *language)
{
    const struct accel_options *options = reading->options;
    const bool prompt_is_cached = !plan->encoder.count;
    const double longest = plan->longest ? plan->longest : INFINITY;
    const double room = options->context ? options->context : longest;
    language->generate =
        options->generate ? options->generate : fmin(USUAL_GENERATION, ceil(room / 4));
    language->prompt = options->prompt    ? options->prompt
                       : prompt_is_cached ? fmax(fmin(USUAL_PROMPT, room - language->generate), 1)
                                          : fmin(USUAL_PROMPT, longest);
    const double needed = language->generate + (prompt_is_cached ? language->prompt : 0);
    language->context = options->context   ? options->context
                        : prompt_is_cached ? fmax(fmin(USUAL_CONTEXT, longest), needed)
                                           : needed;
    char cause[120] = "";
    if (!options->generate && prompt_is_cached && language->prompt <= room && needed > room)
        SET_TEXT(cause, "; the default %s comes on top of the prompt",
                 option_with(OPTION(options, generate), "%.0f", language->generate).text);
    if (language->context < needed)
        USAGE(reading, "a context of %.0f cannot hold %.0f tokens%s", language->context, needed,
              cause);
    if (language->context > longest)
        notes_add(&reading->workload->warnings, REASON_PAST_CONTEXT,
                  "it was made for at most %.0f tokens%s", longest, cause);

    struct notes *assumptions = &reading->workload->assumptions;
    if (!options->prompt && plan->medium == MEDIUM_TEXT)
        notes_add(assumptions, REASON_DEFAULT_TOKENS, "%.0f tokens in (%s)", language->prompt,
                  OPTION(options, prompt));
    if (!options->generate)
        notes_add(assumptions, REASON_DEFAULT_TOKENS, "%.0f out (%s)", language->generate,
                  OPTION(options, generate));
    if (!options->context && prompt_is_cached)
        notes_add(assumptions, REASON_DEFAULT_TOKENS, "a context of %.0f (%s)", language->context,
                  OPTION(options, context));
}

static bool asks_for_quantized(const struct accel_options *options)
{
    const int format =
        options->weights ? word_meant(weight_format_words, options->weights) : UNKNOWN;
    return format != UNKNOWN && weight_type_precision(weight_format_words[format]) == INT8;
}

/* The prompt at once, and then a token at a time, at the mean of their places. */
static void build_generation(struct forward_pass *pass)
{
    const struct transformer *plan = pass->plan;
    struct language *language = &pass->reading->workload->language;
    plan_count_tokens(pass->reading, plan, language);
    take_input(pass, (int64_t)language->prompt);
    language->prompt = pass->tokens;
    language->vocabulary = plan->vocabulary;
    language->blocks = plan->encoder.count ? 0 : (int)plan->decoder.count;
    pass_size_caches(pass, list_has("llama.cpp", pass->reading->workload->runtime) ||
                               asks_for_quantized(pass->reading->options));
    if (plan->encoder.count) {
        encode(pass);
    } else {
        const int x = decode(pass);
        pass->tokens = 1;
        pass_back(pass, x);
    }
    pass->phase = PHASE_GENERATE;
    pass->repeats = language->generate;
    pass->reuses_weights = !plan->encoder.count;
    pass->seen = ceil(language->generate / 2) + (plan->encoder.count ? 0 : language->prompt);
    pass->tokens = 1;
    add_output(pass, pass_back(pass, decode(pass)));
}

static void check_options(struct reading *reading, const struct transformer *plan, bool generates)
{
    const struct accel_options *options = reading->options;
    const bool only_weights = options->train && !options->generate && !options->context;
    const char *generation = only_weights ? NULL : totals_generation_option(options);
    const char *sizing = options->dims && options->dims[0] ? OPTION(options, dims)
                         : options->shapes                 ? OPTION(options, shapes)
                                                           : NULL;
    if (generation && options->train)
        USAGE(reading, "%s does not go with %s, which costs one step of training", generation,
              OPTION(options, train));
    if (generation && !generates)
        USAGE(reading, "%s does not apply: it does not generate text", generation);
    if (options->prompt && plan->medium == MEDIUM_IMAGE)
        USAGE(reading, "%s does not apply: its input is an image", OPTION(options, prompt));
    if (options->prompt && plan->medium == MEDIUM_SPEECH && generates)
        USAGE(reading, "%s does not apply: its input is audio", OPTION(options, prompt));
    if (sizing && generates)
        USAGE(reading, "a language model is sized with %s, %s and %s", OPTION(options, prompt),
              OPTION(options, generate), OPTION(options, context));
    if (sizing && options->prompt)
        USAGE(reading, "give only one of %s and %s", OPTION(options, prompt), sizing);
    if (plan->medium == MEDIUM_SPEECH && asks_for_quantized(options))
        USAGE(reading,
              "%s is llama.cpp's, which does not run speech models; choose from fp32, "
              "bf16, fp16",
              option_with(OPTION(options, weights), "%s", options->weights).text);
    reading->is_transformer = true;
}

struct totals {
    const struct transformer *plan;
    struct accel_workload *workload;
    double idle;
};

static void add_up(struct weight *weight, void *context)
{
    struct totals *totals = context;
    totals->workload->language.tied |= weight->tied;
    totals->workload->weight_bytes += weight->tied ? 0 : weight->bytes;
    if (weight->experts)
        totals->idle +=
            weight->elements * fmax(1 - totals->plan->active_experts / weight->experts, 0);
}

void plan_build(struct reading *reading, struct transformer *plan)
{
    struct accel_workload *workload = reading->workload;
    struct forward_pass pass = {
        .reading = reading, .plan = plan, .phase = PHASE_FORWARD, .repeats = 1};
    struct totals totals = {.plan = plan, .workload = workload, .idle = 0};
    plan->drops_out &= reading->options->train != 0;
    plan->drops_attention &= reading->options->train != 0;
    plan_visit(plan, add_up, &totals);
    workload->parameters = plan_parameters(plan);
    workload->language.active_parameters = round(workload->parameters - totals.idle);
    const bool generates = plan->generates && plan->decoder.count && !reading->options->train;
    check_options(reading, plan, generates);
    if (generates)
        build_generation(&pass);
    else
        build_one_pass(&pass);
}
