/* A diffusers pipeline: the memory of all its components, and one step of its denoiser. */
#include "base/text.h"
#include "model/diffusion/components.h"
#include "model/diffusion/denoiser.h"
#include "model/digest.h"
#include "model/formats.h"
#include "model/graph/builder.h"
#include "model/inputs.h"
#include "model/sidecar.h"

#include <string.h>

#define FAIL(reading, code, ...) reading_fail(reading, ACCEL_ERROR_INPUT, code, __VA_ARGS__)
#define FLOAT_TYPES "fp64,fp32,fp16,bf16,fp8"
/* The steps of these have been checked against diffusers. Any other's is an estimate. */
#define CHECKED_DENOISERS                                                                          \
    "UNet2DConditionModel,UNet2DModel,DiTTransformer2DModel,PixArtTransformer2DModel,"             \
    "SD3Transformer2DModel,FluxTransformer2DModel,Flux2Transformer2DModel"

enum { MAX_COMPONENTS = 32, CLIP_TOKENS = 77, USUAL_TOKENS = 256, USUAL_SIDE = 1024 };
/* A VAE's decoder holds this many tensors of the image's size, and takes a few frames at a time. */
enum { DECODER_TENSORS = 3, DECODER_CHANNELS = 256, FRAMES_AT_ONCE = 4 };

/* These defaults are in the code of diffusers, not in a pipeline's files. A class takes the first
 * row that its name begins with, and 0 leaves a size to the configs. */
static const struct pipeline_defaults {
    const char *class;
    int64_t text_tokens, height, width, frames;
    bool unguided, decodes_in_fp32;
} defaults[] = {
    {"StableDiffusionXL", .decodes_in_fp32 = true},
    {"StableDiffusion3", .text_tokens = CLIP_TOKENS + 256},
    {"Flux2", .text_tokens = 512},
    {"Flux", .text_tokens = 512, .unguided = true},
    {"PixArtAlpha", .text_tokens = 120},
    {"PixArtSigma", .text_tokens = 300},
    {"Sana", .text_tokens = 300},
    {"Wan", .text_tokens = 512, .height = 480, .width = 832, .frames = 81},
    {"LTX", .text_tokens = 128, .height = 512, .width = 704, .frames = 161},
    {"HunyuanVideo", .height = 720, .width = 1280, .frames = 129},
    {"", .text_tokens = 0},
};
static const struct pipeline_defaults usual_video = {.height = 480, .width = 832, .frames = 49};

struct diffusion_pipeline {
    const struct json *index, *vae;
    const struct pipeline_defaults *defaults;
    struct denoiser denoiser;
    const char *class; /* the denoiser's */
    bool is_video;
};

static const char *class_of(const struct json *config)
{
    const char *class = json_text(json_get(config, "_class_name"));
    return class ? class : "";
}

/* A component is listed with its library and its class, which are null if it is left out. */
static bool is_component(const struct json *member)
{
    return json_text(json_item(member, 1)) && member->key[0] != '_' && !strpbrk(member->key, "./");
}

bool diffusion_recognizes(const struct json *json)
{
    return json_get(json, "_class_name") &&
           (strstr(class_of(json), "Pipeline") || is_component(json_get(json, "scheduler")));
}

static double first_of(int64_t size, int64_t otherwise)
{
    return (double)(size ? size : otherwise);
}

/* Returns the pixels on a side of one latent pixel. Each block of a VAE but the last halves them.
 */
static double spatial_scale(const struct json *vae)
{
    static const char *const lists[] = {"block_out_channels", "encoder_block_out_channels",
                                        "dim_mult"};
    size_t blocks = 1;
    FOR_EACH(list, lists, LENGTH(lists))
        blocks = MAX(blocks, MIN(json_length(json_get(vae, *list)), 8));
    return first_of(sidecar_size(vae, "spatial_compression_ratio,scale_factor_spatial"),
                    MAX(sidecar_size(vae, "patch_size"), 1) << (blocks - 1));
}

static double temporal_scale(const struct json *vae)
{
    double scale = 1;
    JSON_FOR_MEMBERS(list, vae)
        if (list_has("temperal_downsample,spatio_temporal_scaling", list->key))
            JSON_FOR_ITEMS(halves, list)
                scale *= json_is(halves, JSON_TYPE_TRUE) ? 2 : 1;
    const int64_t stated = sidecar_size(vae, "temporal_compression_ratio,scale_factor_temporal");
    return stated ? (double)stated : scale;
}

/* Returns a number, or the item of a list that is `back` places from its end. */
static int64_t size_in(const struct json *config, const char *key, size_t back)
{
    const struct json *value = json_get(config, key);
    const size_t length = json_length(value);
    return sidecar_as_size(length ? json_item(value, length - MIN(back, length)) : value);
}

/* Flux and its like pack 2x2 latent pixels into the channels before the transformer. */
static double patch_side(const struct diffusion_pipeline *pipeline)
{
    const struct json *config = pipeline->denoiser.config;
    const int64_t side =
        MAX(size_in(config, "patch_size", 1), size_in(config, "all_patch_size", 1));
    const int64_t channels = sidecar_size(config, "out_channels,in_channels");
    if (pipeline->denoiser.levels)
        return 1;
    if (side > 1)
        return (double)side;
    return channels && channels == 4 * sidecar_size(pipeline->vae, "latent_channels,z_dim") ? 2 : 1;
}

/* `axis` is 0 for the height, and 1 for the width. */
static int64_t own_side(const struct diffusion_pipeline *pipeline, size_t axis)
{
    const struct json *config = pipeline->denoiser.config;
    const int64_t latent = MAX(size_in(config, "sample_size", 2 - axis),
                               sidecar_size(config, axis ? "sample_width" : "sample_height"));
    const struct pipeline_defaults *usual =
        pipeline->is_video && !pipeline->defaults->height ? &usual_video : pipeline->defaults;
    return latent ? (int64_t)fmin((double)latent * spatial_scale(pipeline->vae), MAX_DIM)
                  : (int64_t)first_of(axis ? usual->width : usual->height, USUAL_SIDE);
}

static int64_t own_text_tokens(const struct diffusion_pipeline *pipeline)
{
    const int64_t stated = sidecar_size(pipeline->denoiser.config, "max_text_seq_length");
    return stated                            ? stated
           : pipeline->defaults->text_tokens ? pipeline->defaults->text_tokens
           : pipeline->denoiser.levels       ? CLIP_TOKENS
                                             : USUAL_TOKENS;
}

/* Classifier-free guidance runs each image with and without its prompt. */
static int64_t own_passes(const struct diffusion_pipeline *pipeline)
{
    const struct denoiser *denoiser = &pipeline->denoiser;
    return (denoiser->has_text || denoiser->has_classes) && !denoiser->embeds_scale &&
                   !pipeline->defaults->unguided &&
                   !json_is(json_get(pipeline->index, "is_distilled"), JSON_TYPE_TRUE)
               ? 2
               : 1;
}

enum request_axis { IMAGES, FRAMES, HEIGHT, WIDTH, TOKENS, PASSES, REQUEST_AXES };

/* The options size these as the dimensions of one input. */
static struct declared_shape resolve_request(const struct diffusion_pipeline *pipeline)
{
    struct reading *reading = pipeline->denoiser.reading;
    const int64_t stated = sidecar_size(pipeline->denoiser.config, "sample_frames,num_frames");
    const int64_t frames = stated ? stated : pipeline->defaults->frames;
    struct declared_shape request = {
        "request",
        REQUEST_AXES,
        {UNKNOWN, pipeline->is_video ? UNKNOWN : 1, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN},
        {"batch", pipeline->is_video ? "frames" : NULL, "height", "width", "sequence_length",
         "guidance_passes"},
        .examples = {1, frames ? frames : usual_video.frames, own_side(pipeline, 0),
                     own_side(pipeline, 1), own_text_tokens(pipeline), own_passes(pipeline)}};
    if (reading->options->shapes && reading->options->shapes[0])
        reading_fail(reading, ACCEL_ERROR_USAGE, REASON_USAGE, "a pipeline is sized with %s",
                     option_with(OPTION(reading->options, dims), "height=768,width=768").text);
    const size_t notes = reading->workload->assumptions.count;
    inputs_resolve(reading, (struct declared_shape *[]){&request}, 1);
    reading->workload->assumptions.count = notes;
    FOR_EACH(size, request.dims, REQUEST_AXES)
        if (*size < 1)
            reading_fail(reading, ACCEL_ERROR_USAGE, REASON_USAGE, "its input would be empty");
    return request;
}

static void note_request(const struct diffusion_pipeline *pipeline, const int64_t *sizes)
{
    const struct accel_options *options = pipeline->denoiser.reading->options;
    struct notes *assumptions = &pipeline->denoiser.reading->workload->assumptions;
    char more[96] = "";
    if (pipeline->is_video)
        ADD_TEXT(more, ", frames %.0f", (double)sizes[FRAMES]);
    if (pipeline->denoiser.has_text)
        ADD_TEXT(more, ", sequence_length %.0f", (double)sizes[TOKENS]);
    notes_add(assumptions, REASON_DEFAULT_AXIS,
              "one denoising step, with height %.0f, width %.0f%s and guidance_passes %.0f (%s)",
              (double)sizes[HEIGHT], (double)sizes[WIDTH], more, (double)sizes[PASSES],
              OPTION(options, dims));
    notes_add(assumptions, REASON_DEFAULT_AXIS, "all components stay on the device");
    if (!options->batch && sizes[IMAGES] == 1)
        notes_add(assumptions, REASON_DEFAULT_BATCH, "batch 1 (%s)", OPTION(options, batch));
}

static void add_step(struct diffusion_pipeline *pipeline)
{
    struct denoiser *denoiser = &pipeline->denoiser;
    struct reading *reading = denoiser->reading;
    const struct declared_shape request = resolve_request(pipeline);
    const double images = (double)request.dims[IMAGES], height = (double)request.dims[HEIGHT],
                 width = (double)request.dims[WIDTH], frames = (double)request.dims[FRAMES];
    const double scale = spatial_scale(pipeline->vae), patch = patch_side(pipeline);
    const double latent_frames = floor((frames - 1) / temporal_scale(pipeline->vae)) + 1;
    note_request(pipeline, request.dims);
    denoiser->batch = images * (double)request.dims[PASSES];
    denoiser->frames =
        ceil(latent_frames / first_of(sidecar_size(denoiser->config, "patch_size_t"), 1));
    denoiser->height = ceil(height / scale / patch);
    denoiser->width = ceil(width / scale / patch);
    denoiser->text_tokens = denoiser->has_text ? (double)request.dims[TOKENS] : 0;
    denoiser_add_layers(denoiser);

    const double channels = first_of(sidecar_size(pipeline->vae, "latent_channels,z_dim"),
                                     MAX(sidecar_size(denoiser->config, "in_channels"), 1));
    struct tensor latents = {
        .type = dtype_of_precision(denoiser->precision),
        .shape = SHAPE(images, channels, ceil(height / scale), ceil(width / scale))};
    if (pipeline->is_video)
        latents.shape = shape_insert(&latents.shape, 2, latent_frames);
    const struct tensor condition = {
        .type = DTYPE_INT64,
        .shape = SHAPE(fmin(denoiser->batch, MAX_DIM), fmax(denoiser->text_tokens, 1))};
    builder_add_input(reading, builder_port("latents", &latents));
    builder_add_input(reading, builder_port("condition", &condition));
    builder_add_output(reading, builder_port("noise", &latents));

    /* Decoding the result is no part of a step, but it often needs more memory than one. */
    const bool widens = pipeline->defaults->decodes_in_fp32 &&
                        !json_is(json_get(pipeline->vae, "force_upcast"), JSON_TYPE_FALSE);
    const double widest =
        first_of(sidecar_as_size(json_item(json_get(pipeline->vae, "block_out_channels"), 1)),
                 DECODER_CHANNELS);
    if (pipeline->vae)
        reading->workload->activation_bytes = DECODER_TENSORS * images * height * width * widest *
                                              fmin(frames, FRAMES_AT_ONCE) * (widens ? 2 : 1) *
                                              precision_bytes[denoiser->precision];
}

/* PyTorch computes with fp8 weights in bf16. */
static enum precision precision_of(struct reading *reading, const struct stored_tensors *tensors)
{
    double elements[PRECISION_COUNT] = {0}, packed = 0;
    enum precision most = FP32;
    FOR_EACH(tensor, tensors->items, tensors->count) {
        const int own =
            strcmp(tensor->type, "fp8") == 0 ? BF16 : word_find(precision_words, tensor->type);
        if (own == UNKNOWN || own == INT8)
            packed += tensor->elements;
        else if ((elements[own] += tensor->elements) > elements[most])
            most = own;
    }
    if (packed > elements[most])
        FAIL(reading, REASON_UNSUPPORTED_FORMAT,
             "its denoiser's weights are packed into integers, which hides their shapes; pass the "
             "pipeline that it was quantized from");
    return most;
}

/* A pipeline is loaded in one precision, whatever its files have. */
static void add_weights(const struct denoiser *denoiser, const struct stored_tensors *tensors)
{
    struct accel_workload *workload = denoiser->reading->workload;
    FOR_EACH(tensor, tensors->items, tensors->count) {
        if (tensor->tied || list_has("int64,bool", tensor->type))
            continue;
        workload->parameters += tensor->elements;
        workload->weight_bytes += list_has(FLOAT_TYPES, tensor->type)
                                      ? tensor->elements * precision_bytes[denoiser->precision]
                                      : tensor->bytes;
    }
}

static void add_others(struct diffusion_pipeline *pipeline, const struct json *denoiser)
{
    struct reading *reading = pipeline->denoiser.reading;
    int count = 0;
    JSON_FOR_MEMBERS(member, pipeline->index) {
        const char *class = json_text(json_item(member, 1));
        struct stored_tensors tensors = {0};
        if (!is_component(member) || member == denoiser)
            continue;
        if (++count == MAX_COMPONENTS)
            reading_fail_limit(reading, "components", MAX_COMPONENTS);
        if (component_list_tensors(reading, member->key, &tensors)) {
            add_weights(&pipeline->denoiser, &tensors);
        } else if (!strstr(class, "Tokenizer") && !strstr(class, "Scheduler") &&
                   !strstr(class, "Processor") && !strstr(class, "FeatureExtractor")) {
            notes_add(&reading->workload->warnings, REASON_SKIPPED_FILE,
                      "the memory leaves out %.80s, whose weights are not there", member->key);
            reading->workload->guessed = true;
        }
    }
}

static const struct json *read_denoiser(struct diffusion_pipeline *pipeline)
{
    struct denoiser *denoiser = &pipeline->denoiser;
    struct reading *reading = denoiser->reading;
    const struct json *member = json_get(pipeline->index, "unet");
    member = is_component(member) ? member : json_get(pipeline->index, "transformer");
    if (!is_component(member) || strcasestr(class_of(pipeline->index), "audio") ||
        json_get(pipeline->index, "vocoder"))
        FAIL(reading, REASON_UNSUPPORTED_FORMAT,
             "a pipeline with no unet or transformer for images or video; name one component");
    denoiser->config = component_config(reading, member->key);
    const bool has_weights = component_list_tensors(reading, member->key, &denoiser->tensors);
    reading->part = NULL;
    if (!has_weights || !denoiser->config)
        FAIL(reading, REASON_MISSING_FILE,
             "%s/ has no %s; for a pipeline in another format, name its denoiser's file",
             member->key, has_weights ? "config.json" : "diffusion_pytorch_model.safetensors");
    denoiser->precision = precision_of(reading, &denoiser->tensors);
    denoiser_survey(denoiser);
    pipeline->class = class_of(denoiser->config);
    pipeline->is_video = strstr(pipeline->class, "3D") || strstr(pipeline->class, "Video") ||
                         strstr(pipeline->class, "Temporal");
    return member;
}

void diffusion_read(struct reading *reading, const struct json *index)
{
    struct accel_workload *workload = reading->workload;
    struct diffusion_pipeline pipeline = {
        .index = index, .defaults = defaults, .denoiser = {.reading = reading}};
    if (reading->options->train)
        reading_fail(reading, ACCEL_ERROR_USAGE, REASON_USAGE,
                     "%s does not apply to a whole pipeline; export the component that you train",
                     OPTION(reading->options, train));
    while (!starts_with(class_of(index), pipeline.defaults->class))
        pipeline.defaults++;
    const struct json *denoiser = read_denoiser(&pipeline);
    const char *format = workload->format;
    const char *vae = is_component(json_get(index, "vqvae")) ? "vqvae" : "vae";
    pipeline.vae = component_config(reading, vae);
    reading->part = NULL;
    if (!pipeline.vae && is_component(json_get(index, vae)))
        FAIL(reading, REASON_MISSING_FILE, "%s/ has no config.json, which gives the image's size",
             vae);
    add_weights(&pipeline.denoiser, &pipeline.denoiser.tensors);
    add_others(&pipeline, denoiser);
    reading->part = NULL;
    add_step(&pipeline);
    if (!workload->layer_count)
        FAIL(reading, REASON_NO_WEIGHTS, "%s/ holds no layer's weights", denoiser->key);

    digest_json(reading, index, "_name_or_path,_diffusers_version");
    digest_tensors(reading, &pipeline.denoiser.tensors);
    workload->format = format;
    workload->architecture = ends_with(class_of(index), "Pipeline")
                                 ? reading_keep(reading, class_of(index))
                                 : "DiffusionPipeline";
    workload->weight_format = precision_words[pipeline.denoiser.precision];
    /* A ControlNet runs in each step too, and a UNet's other kinds of attention are not known. */
    workload->estimated =
        !list_has(CHECKED_DENOISERS, pipeline.class) ||
        is_component(json_get(index, "controlnet")) ||
        (pipeline.denoiser.levels && pipeline.denoiser.has_text && !pipeline.denoiser.has_cross) ||
        (!pipeline.vae && pipeline.denoiser.has_text);
    if (workload->estimated)
        notes_add(&workload->assumptions, REASON_GUESSED_GRAPH,
                  "the layers of %.60s guessed from its weights", denoiser->key);
}
