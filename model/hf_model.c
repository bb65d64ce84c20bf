/* A transformer from its config.json, checked against the weights where there are any. */
#include "base/text.h"
#include "model/digest.h"
#include "model/files.h"
#include "model/formats.h"
#include "model/transformer/config.h"
#include "model/transformer/packing.h"
#include "os/file.h"

#include <math.h>
#include <string.h>

#define CONFIG "config.json"

/* Files hold a little more or less than the model's class does, such as another task's head. */
#define USUAL_MISMATCH 1.03
#define MOST_MISMATCH 2.0

struct hf_model {
    const struct json *json;
    const struct stored_tensors *tensors;
    bool is_known;
    struct config config;
    struct transformer plan;
    struct weight_packing packing;
    double stored; /* the parameters that the tensors come to */
};

static double sum_of(const struct stored_tensors *tensors, const char *types, bool in_bytes)
{
    double total = 0;
    FOR_EACH(tensor, tensors->items, tensors->count)
        if (!tensor->tied && (!types || list_has(types, tensor->type)))
            total += in_bytes ? tensor->bytes : tensor->elements;
    return total;
}

static int float_precision(const struct json *config, const struct stored_tensors *tensors)
{
    const char *type = config_text(config, json_get(config, "dtype") ? "dtype" : "torch_dtype");
    int most = strcmp(type, "float16") == 0 ? FP16 : strcmp(type, "bfloat16") == 0 ? BF16 : FP32;
    for (int precision = 0; precision < PRECISION_COUNT; precision++)
        if (precision != INT8 && sum_of(tensors, precision_words[precision], false) >
                                     sum_of(tensors, precision_words[most], false))
            most = precision;
    return most;
}

/* Some are padded with a few rows, and packed ones are narrower. */
static bool is_table(const struct hf_model *model, const struct stored_tensor *tensor)
{
    const double rows = tensor->shape.dims[0], vocabulary = model->plan.vocabulary;
    return tensor->shape.rank == 2 && rows >= vocabulary && rows <= vocabulary * USUAL_MISMATCH &&
           (model->packing.method || tensor->shape.dims[1] == config_table_width(&model->config));
}

static bool has_table(const struct hf_model *model)
{
    FOR_EACH(tensor, model->tensors->items, model->tensors->count)
        if (is_table(model, tensor))
            return true;
    return false;
}

/* Without causal masks, and without copies of the embeddings, which safetensors cannot tie. */
static double count_plain(const struct hf_model *model)
{
    int tables = model->config.traits & TIED ? 1 : 2;
    double total = 0;
    FOR_EACH(tensor, model->tensors->items, model->tensors->count) {
        const bool is_mask =
            tensor->shape.rank == 4 && tensor->shape.dims[0] == 1 && tensor->shape.dims[1] == 1;
        const bool in_block = os_matches("*.[0-9]*", tensor->name, 0);
        const bool is_copy = !in_block && !tensor->tied && is_table(model, tensor) && tables-- < 1;
        total += tensor->tied || is_mask || is_copy ? 0 : tensor->elements;
    }
    return total;
}

/* Packed shapes say little, and layers differ in their bits, so the bytes decide. Any width from
 * one bit to a whole float fits the config. */
static double count_packed(struct hf_model *model)
{
    const struct packed_size size = packing_apply(&model->packing, &model->plan);
    const double bytes = fmax(sum_of(model->tensors, NULL, true) - size.other_bytes, 0);
    const double fewest = bytes / precision_bytes[model->plan.precision], most = 8 * bytes;
    model->packing.bits = 8 * bytes / fmax(size.packed_elements, 1);
    return plan_parameters(&model->plan) - size.packed_elements +
           round(fmin(fmax(size.packed_elements, fewest), most));
}

static void check_tensors(struct reading *reading, struct hf_model *model)
{
    const double planned = plan_parameters(&model->plan);
    if (model->plan.vocabulary && !has_table(model))
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_UNUSED_CONFIG,
                     "it describes embeddings of %.0fx%.0f, and the weights have none",
                     model->plan.vocabulary, config_table_width(&model->config));
    model->stored = model->packing.method ? count_packed(model) : count_plain(model);
    if (!(model->stored > planned / MOST_MISMATCH && model->stored < planned * MOST_MISMATCH))
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_UNUSED_CONFIG,
                     "it describes %s parameters, and the weights hold %s",
                     show_count(planned).text, show_count(model->stored).text);
}

/* Leaves the workload as it is, so that a failure can be passed over. */
static void make_plan(struct reading *reading, void *context)
{
    struct hf_model *model = context;
    if (!model->json) {
        files_switch(reading, CONFIG);
        model->json = reading_json(reading, 0, reading->size);
    }
    model->is_known = config_open(&model->config, reading, model->json);
    if (!model->is_known)
        return;
    config_make_plan(&model->config, &model->plan);
    model->plan.precision = float_precision(model->json, model->tensors);
    model->packing = packing_of(model->json);
    if (model->tensors->count)
        check_tensors(reading, model);
    packing_apply(&model->packing, &model->plan);
}

/* Where the plan is not the whole truth, the totals are the file's. */
static void take_stored_totals(struct accel_workload *workload, const struct hf_model *model)
{
    const struct config *config = &model->config;
    const double share = model->stored / workload->parameters;
    const bool differs =
        share < 1 / USUAL_MISMATCH || (share > USUAL_MISMATCH && !config->has_towers);
    if (differs)
        notes_add(&workload->warnings, REASON_CONFIG_MISMATCH,
                  "its layers come from " CONFIG " and have %s parameters, but the weights hold %s",
                  show_count(workload->parameters).text, show_count(model->stored).text);
    workload->guessed |= differs;
    if (!differs && !config->is_guess && !config->has_towers)
        return;
    workload->language.active_parameters = round(workload->language.active_parameters * share);
    workload->parameters = model->stored;
    workload->weight_bytes = sum_of(model->tensors, NULL, true);
}

static void build(struct reading *reading, struct hf_model *model)
{
    struct accel_workload *workload = reading->workload;
    const struct config *config = &model->config;
    const struct weight_packing *packing = &model->packing;
    plan_build(reading, &model->plan);
    workload->architecture = reading_keep(reading, config_text(model->json, "model_type"));
    workload->weight_format = packing->method ? reading_keep(reading, packing->method)
                                              : precision_words[model->plan.precision];
    workload->keeps_weights = packing->method;
    if (packing->is_mlx) /* PyTorch cannot load it */
        workload->runtime = "any";
    if (config->has_towers)
        notes_add(&workload->assumptions, REASON_TEXT_ONLY, "text alone, without its other towers");
    if (config->is_guess)
        notes_add(&workload->warnings, REASON_UNKNOWN_ARCHITECTURE,
                  "the model type '%.60s' is unknown, so its blocks are taken to be like %s",
                  config_text(config->json, "model_type"),
                  config->family->traits & GATED ? "Llama's" : "GPT's");
    workload->guessed = config->is_guess;
    if (model->tensors->count)
        take_stored_totals(workload, model);
}

bool hf_model_read_beside(struct reading *reading, const struct stored_tensors *tensors)
{
    struct hf_model model = {.tensors = tensors};
    struct accel_error problem;
    if (!files_have(reading, CONFIG))
        return false;
    const bool usable = reading_try(reading, make_plan, &model, &problem);
    reading->part = NULL;
    if (!usable) {
        const char *cause = strstr(problem.message, CONFIG);
        notes_add(&reading->workload->warnings, REASON_UNUSED_CONFIG, "ignored %.250s",
                  cause ? cause : problem.message);
    }
    if (usable && model.is_known)
        build(reading, &model);
    return usable && model.is_known;
}

void hf_model_read(struct reading *reading, const struct json *config)
{
    struct hf_model model = {.json = config, .tensors = &(struct stored_tensors){0}};
    digest_json(reading, config, "_name_or_path,transformers_version");
    make_plan(reading, &model);
    if (!model.is_known)
        reading_fail(
            reading, ACCEL_ERROR_INPUT, REASON_UNSUPPORTED_FORMAT,
            "a config of the model type '%.60s', whose layers we do not know; pass its "
            "weights, or a .pt2 from torch.export",
            config_text(config, json_get(config, "model_type") ? "model_type" : "architecture"));
    build(reading, &model);
}
