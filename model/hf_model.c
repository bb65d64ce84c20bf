/* A transformer from its config.json, checked against the weights where there are any. */
#include "base/text.h"
#include "model/digest.h"
#include "model/files.h"
#include "model/formats.h"
#include "model/transformer/config.h"
#include "model/transformer/tensor_plan.h"
#include "os/file.h"

#include <math.h>
#include <string.h>

#define CONFIG "config.json"
#define MODULES "modules.json"

/* These add weights that no plan has: n-gram tables, product-key experts and blocks of any shape.
 */
#define UNPLANNED_KEYS "ple_layer_ids,is_moe,use_cla,block_configs,ngram_vocab_size_ratio"

/* Files hold a little more or less than the model's class does, such as another task's head. */
#define USUAL_MISMATCH 1.03
#define MOST_MISMATCH 2.0

struct hf_model {
    const struct json *json;
    const struct stored_tensors *tensors;
    bool is_known;
    bool from_tensors; /* The plan's weights are the checkpoint's, and not the config's. */
    double planned;    /* the config's parameters, if the tensors overruled them */
    struct towers towers;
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

static int float_precision(const struct hf_model *model)
{
    const struct stored_tensors *tensors = model->tensors;
    const struct config outer = {.json = model->json};
    const char *type = json_text(config_find(&outer, "dtype,torch_dtype"));
    type = type ? type : json_text(config_find(&model->config, "dtype,torch_dtype"));
    type = type ? type : model->packing.method ? "bfloat16" : "";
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

/* A sentence-transformers model pools its blocks' result, whatever class its config names. */
static bool has_pooling(struct reading *reading)
{
    if (!files_have(reading, MODULES))
        return false;
    const char *part = reading->part;
    files_switch(reading, MODULES);
    const struct json *modules = reading_json(reading, 0, reading->size);
    reading->part = part;
    JSON_FOR_ITEMS(module, modules)
        if (ends_with(config_text(module, "type"), ".Pooling"))
            return true;
    return false;
}

static void start_plan(struct hf_model *model)
{
    config_start_plan(&model->config, &model->plan);
    model->plan.precision = float_precision(model);
}

/* Only a decoder's weights can be sorted without knowing its family. */
static bool plan_from_tensors(struct reading *reading, struct hf_model *model)
{
    struct config *config = &model->config;
    if (!model->tensors->count || config->traits & ENCODER ||
        (reading->as_results1 && config->is_exact))
        return false;
    start_plan(model);
    model->from_tensors =
        tensor_plan_make(config, model->tensors, &model->packing, &model->plan, &model->towers);
    if (model->from_tensors && !config->is_listed)
        config_doubt_unread_keys(config);
    return model->from_tensors;
}

static void plan_from_config(struct reading *reading, struct hf_model *model)
{
    struct config *config = &model->config;
    start_plan(model);
    if (!config->is_listed)
        config_doubt(config,
                     "the model type '%.60s' is unknown, so its blocks are taken to be like %s",
                     config_text(config->json, "model_type"),
                     config->family->traits & GATED ? "Llama's" : "GPT's");
    char key[32];
    for (const char *keys = UNPLANNED_KEYS; list_next(&keys, key, sizeof key);)
        if (config_is_set(config_find(config, key)))
            config_doubt(config, "the weights that its %s adds are not counted", key);
    if (json_get(model->json, "talker_config") && !model->tensors->count)
        config_doubt(config, "the weights with which it speaks are not counted");
    config_add_weights(config);
    struct config marking = *config; /* With tensors, the bytes are known anyway. */
    marking.doubt = model->tensors->count ? (char[DOUBT_BYTES]){""} : config->doubt;
    packing_mark(&marking, &model->packing);
    if (model->tensors->count)
        check_tensors(reading, model);
    packing_apply(&model->packing, &model->plan);
}

static bool differs(const struct hf_model *model, double planned)
{
    const double share = model->stored / planned;
    return share < 1 / USUAL_MISMATCH || (share > USUAL_MISMATCH && !model->config.has_towers);
}

/* Leaves the workload as it is, so that a failure can be passed over. An exact family's plan has
 * each layer as it runs, so the tensors replace it only where they disagree. */
static void make_plan(struct reading *reading, void *context)
{
    struct hf_model *model = context;
    struct config *config = &model->config;
    if (!model->json) {
        files_switch(reading, CONFIG);
        model->json = reading_json(reading, 0, reading->size);
    }
    model->is_known = config_open(config, reading, model->json, tensor_plan_sizes, model->tensors);
    if (!model->is_known)
        return;
    config->pools =
        (config->is_causal || (!ends_with(config->class, "Model") && config->class[0])) &&
        has_pooling(reading) && !reading_counts_as_results1(reading);
    model->packing = packing_of(config, model->json);
    /* Packed shapes say little, so a known family's config gives those. */
    if (!config->is_exact && !(config->is_listed && model->packing.method) &&
        plan_from_tensors(reading, model))
        return;
    plan_from_config(reading, model);
    if (!model->tensors->count || !config->is_exact || model->packing.method ||
        !differs(model, plan_parameters(&model->plan)))
        return;
    const struct transformer planned = model->plan;
    model->planned = plan_parameters(&model->plan);
    if (plan_from_tensors(reading, model))
        reading->differs_from_results1 = true;
    else
        model->plan = planned;
}

/* Where the plan is not the whole truth, the totals are the file's. */
static void take_stored_totals(struct accel_workload *workload, const struct hf_model *model)
{
    const bool is_off = differs(model, workload->parameters);
    if (is_off)
        notes_add(&workload->warnings, REASON_CONFIG_MISMATCH,
                  "its layers come from " CONFIG " and have %s parameters, but the weights hold %s",
                  show_count(workload->parameters).text, show_count(model->stored).text);
    workload->guessed |= is_off;
    if (!is_off && model->config.is_exact && !model->config.has_towers)
        return;
    workload->language.active_parameters =
        round(workload->language.active_parameters * model->stored / workload->parameters);
    workload->parameters = model->stored;
    workload->weight_bytes = sum_of(model->tensors, NULL, true);
}

static void finish_from_tensors(struct reading *reading, const struct hf_model *model)
{
    struct accel_workload *workload = reading->workload;
    if (model->planned)
        notes_add(&workload->warnings, REASON_CONFIG_MISMATCH,
                  CONFIG " has %s parameters, but the weights, which we go by, hold %s",
                  show_count(model->planned).text, show_count(workload->parameters).text);
    workload->parameters += model->towers.elements;
    workload->weight_bytes += model->towers.bytes;
    const double stored = count_plain(model), bytes = sum_of(model->tensors, NULL, true);
    if ((workload->parameters != stored || workload->weight_bytes != bytes) &&
        reading_counts_as_results1(reading)) {
        workload->parameters = stored;
        workload->weight_bytes = bytes;
    }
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
    if (!model->tensors->count)
        workload->language.tower_bytes = round(config_tower_elements(config, model->json) *
                                               precision_bytes[model->plan.precision]);
    if (config->doubt[0])
        notes_add(&workload->warnings, REASON_UNKNOWN_ARCHITECTURE, "%s", config->doubt);
    workload->estimated = workload->guessed = config->doubt[0];
    if (model->from_tensors)
        finish_from_tensors(reading, model);
    else if (model->tensors->count)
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
