/* A template has variables, such as $index, and conditions: "$if_batch<text$>" keeps the text where
 * that holds, and "$unless_batch<text$>" where it does not. Conditions may nest. Any other dollar
 * sign is printed as it is, for the shell.
 *
 *   Quoted paths  $file, $shell_file, $folder, and $copy, which a conversion writes
 *   Numbers       $index, $first_index, $platform, $adapter, $threads, $layers, $cpu_moe,
 *                 $context, $batch, $rank, $nnapi_flags
 *   Words         $precision (fp16), $dtype (float16), $weights, $program, $exported, $accelerator,
 *                 and $other, the name of a provider that we cannot predict
 *   Lists         "$each_gpu<text$>" gives the text for each GPU in use, with commas between. In
 * it, $index is that GPU's, $nth its place, and $gpu_layers and $gpu_mib its part Booleans $half
 * and $scales for JSON; $Half and $Full for Python Conditions    those of condition_holds */
#include "select/evaluate.h"

#include "base/text.h"
#include "core/diffusion.h"
#include "core/hub_name.h"
#include "core/quantization.h"
#include "select/adapters.h"

#include <math.h>
#include <string.h>

enum { ORT_USE_FP16 = 1, ORT_CPU_DISABLED = 4, ORT_CPU_ONLY = 8 };
enum { LONGEST_PATH = 1000, LONGEST_STEM = 200, CODE_BYTES = 8192 };

/* Protocol buffers end at 2 GiB, so a larger ONNX model keeps its weights in another file. */
#define LARGEST_PROTOBUF (2000 * MIB)

struct renderer {
    const struct cost_context *context;
    const struct candidate *candidate;
    const struct accel_workload *workload;
    const char *file;                 /* that the template reads; NULL if the line cannot name it */
    const char *name;                 /* of the model's file, once that is downloaded */
    char exported[LONGEST_STEM + 16]; /* the name of an export, without its extension */
    char export_file[LONGEST_STEM + 32], copy[LONGEST_STEM + 64];
    bool exports; /* the recipe does */
    int nth_gpu;  /* within a list of them; otherwise UNKNOWN */
    char text[CODE_BYTES];
    size_t length;
};

static void add_bytes(struct renderer *renderer, const char *bytes, size_t count)
{
    count = MIN(count, sizeof renderer->text - 1 - renderer->length);
    memcpy(renderer->text + renderer->length, bytes, count);
    renderer->length += count;
    renderer->text[renderer->length] = '\0';
}

static void add_text(struct renderer *renderer, const char *text)
{
    add_bytes(renderer, text, strlen(text));
}

/* Whether the template goes on with that name, which it then passes. */
static bool takes(const char **template, const char *name)
{
    const bool found = starts_with(*template, name);
    *template += found ? strlen(name) : 0;
    return found;
}

/* Whether it stands for itself between double quotes, in Python and in a shell. A question mark may
 * be what is left of a byte that could not be shown. */
static bool is_quotable(const char *name)
{
    return strlen(name) < LONGEST_PATH && !strpbrk(name, "\"\\$`!?");
}

/* A file that the line cannot name is left to a variable of the user's. */
static void add_path(struct renderer *renderer, const char *path, const char *variable)
{
    if (!path) {
        add_text(renderer, variable);
        return;
    }
    add_text(renderer, path[0] == '-' ? "\"./" : "\""); /* It would be taken for an option. */
    add_text(renderer, path);
    add_text(renderer, "\"");
}

static void add_folder(struct renderer *renderer)
{
    const char *name = renderer->name;
    char folder[PATH_BYTES];
    const bool is_named = list_has("config,safetensors,pytorch", renderer->workload->format) &&
                          strcmp(name, "(in memory)") != 0 && is_quotable(name);
    add_path(renderer, is_named ? path_folder(name, folder) : NULL, "model_path");
}

static bool add_file(struct renderer *renderer, const char **template)
{
    if (takes(template, "copy"))
        add_path(renderer, renderer->copy, "");
    else if (takes(template, "file"))
        add_path(renderer, renderer->file, "model_path");
    else if (takes(template, "folder"))
        add_folder(renderer);
    else if (takes(template, "shell_file"))
        add_path(renderer, renderer->file, "\"$MODEL_PATH\"");
    else
        return false;
    return true;
}

/* For the whole batch. An encoder's prompt must fit too. */
static double context_of(const struct accel_workload *workload)
{
    return fmax(workload->language.context, workload->language.prompt) * workload_batch(workload);
}

static double number_for(const struct renderer *renderer, const char **template)
{
    const struct candidate *candidate = renderer->candidate;
    const struct cost_context *context = renderer->context;
    const struct gpu_share *share =
        candidate->gpus && renderer->nth_gpu >= 0 ? &candidate->gpus[renderer->nth_gpu] : NULL;
    if (takes(template, "index"))
        return fmax(share ? share->index : candidate->index, 0);
    if (takes(template, "nth"))
        return renderer->nth_gpu;
    if (share && takes(template, "gpu_layers"))
        return share->layers;
    if (share && takes(template, "gpu_mib"))
        return ceil(share->most_weight_bytes / MIB);
    if (takes(template, "first_index"))
        return fmax(candidate->gpus ? candidate->gpus->index : candidate->index, 0);
    if (takes(template, "cpu_moe"))
        return candidate->cpu_moe_blocks;
    if (takes(template, "platform"))
        return fmax(candidate->platform_index, 0);
    if (takes(template, "adapter"))
        return adapters_dawn_index(context->input->profile, context->device, context->route);
    if (takes(template, "threads"))
        return fmax(candidate->threads, 0);
    if (takes(template, "layers"))
        return candidate->gpu_layers;
    if (takes(template, "context"))
        return context_of(renderer->workload);
    if (takes(template, "batch"))
        return workload_batch(renderer->workload);
    if (takes(template, "rank"))
        return renderer->workload->training.lora_rank;
    if (takes(template, "nnapi_flags"))
        return (candidate->kind == KIND_CPU ? ORT_CPU_ONLY : ORT_CPU_DISABLED) |
               (candidate->precision == FP16 ? ORT_USE_FP16 : 0);
    return NAN;
}

static const char *word_for(const struct renderer *renderer, const char **template)
{
    static const char *const types[] = {
        [FP32] = "float32", [FP16] = "float16", [INT8] = "int8", [BF16] = "bfloat16"};
    const struct candidate *candidate = renderer->candidate;
    const struct accel_workload *workload = renderer->workload;
    const bool half = candidate->precision == FP16;
    if (takes(template, "program"))
        return !context_of(workload)          ? "llama-embedding"
               : workload_batch(workload) > 1 ? "llama-server"
                                              : "llama-cli";
    if (takes(template, "precision"))
        return precision_words[candidate->precision];
    if (takes(template, "dtype"))
        return types[candidate->precision];
    if (takes(template, "weights")) /* llama.cpp spells three of them otherwise. */
        return strcmp(workload->weight_format, "mxfp4") == 0  ? "mxfp4_moe"
               : strcmp(workload->weight_format, "fp32") == 0 ? "f32"
               : strcmp(workload->weight_format, "fp16") == 0 ? "f16"
                                                              : workload->weight_format;
    if (takes(template, "half"))
        return half ? "true" : "false";
    if (takes(template, "Half"))
        return half ? "True" : "False";
    if (takes(template, "Full"))
        return half ? "False" : "True";
    if (takes(template, "scales"))
        return candidate->loss_scaling ? "true" : "false";
    if (takes(template, "exported"))
        return renderer->exported;
    if (takes(template, "other"))
        return candidate->device;
    return NULL;
}

static bool condition_holds(const struct renderer *renderer, const char **template)
{
    const struct candidate *candidate = renderer->candidate;
    const struct accel_workload *workload = renderer->workload;
    if (takes(template, "fp32<"))
        return candidate->precision == FP32;
    if (takes(template, "scales<"))
        return candidate->loss_scaling;
    if (takes(template, "lora<"))
        return workload->training.lora_rank;
    if (takes(template, "checkpoints<"))
        return workload->training.gradient_checkpointing;
    if (takes(template, "quantizes<"))
        return workload->training.quantizes;
    if (takes(template, "packed<"))
        return workload->training.packed_bytes;
    if (takes(template, "narrow_base<"))
        return workload->training.frozen_parameters && workload->training.frozen_precision != FP32;
    if (takes(template, "experts<"))
        return workload->language.active_parameters &&
               workload->language.active_parameters < workload->parameters;
    if (takes(template, "pretrained<"))
        return strcmp(workload->format, "pt2") != 0;
    if (takes(template, "saturates<"))
        return candidate->saturates;
    if (takes(template, "gpu_library<"))
        return candidate->api == ACCEL_API_CUDA || candidate->api == ACCEL_API_ROCM;
    if (takes(template, "spreads<"))
        return candidate->gpus;
    if (takes(template, "imatrix<"))
        return list_has("iq3_xxs,iq2_m,iq2_xs,iq2_xxs,iq1_m,iq1_s", workload->weight_format);
    if (takes(template, "tight<"))
        return candidate->is_tight;
    if (takes(template, "split<"))
        return candidate->names_split;
    if (takes(template, "cpu_moe<"))
        return candidate->cpu_moe_blocks;
    if (takes(template, "numa<")) {
        const struct device *cpu = profile_cpu(renderer->context->input->profile);
        return cpu && cpu->cpu.numa_nodes > 1 &&
               (candidate->kind == KIND_CPU || candidate_is_split(candidate));
    }
    if (takes(template, "loads<")) /* A model cannot be cast or divided once it is loaded. */
        return candidate->gpus || (workload->keeps_weights && workload->language.blocks &&
                                   word_find(precision_words, workload->weight_format) == UNKNOWN);
    if (takes(template, "capped<")) /* The runtime does not know of the request's limit. */
        return renderer->context->options->max_memory_bytes && candidate_is_split(candidate) &&
               !candidate->cpu_moe_blocks;
    if (takes(template, "exports<"))
        return renderer->exports;
    if (takes(template, "subgraphs<"))
        return workload->has_subgraphs;
    if (takes(template, "no_signature<"))
        return workload->lacks_signature;
    if (takes(template, "signatures<"))
        return notes_have(&workload->assumptions, REASON_SIGNATURE);
    if (takes(template, "large<"))
        return workload->weight_bytes > LARGEST_PROTOBUF;
    if (takes(template, "torchao<"))
        return candidate->conversion || strcmp(workload->format, "pt2") == 0;
    if (takes(template, "pipeline<"))
        return workload_is_pipeline(workload);
    if (takes(template, "other<"))
        return candidate->api == ACCEL_API_OTHER;
    if (takes(template, "channels_last<"))
        return candidate->channels_last;
    if (takes(template, "context<"))
        return context_of(workload) > 0;
    return takes(template, "batch<") && context_of(workload) > 0 && workload_batch(workload) > 1;
}

/* What follows the end of the condition that the template is in. */
static const char *past_condition(const char *template)
{
    for (int depth = 1; depth;) {
        template = strchr(template, '$') + 1;
        depth += starts_with(template, "if_") || starts_with(template, "unless_") ||
                 starts_with(template, "each_");
        depth -= takes(&template, ">");
    }
    return template;
}

static void add_until(struct renderer *renderer, const char *template, const char *end);

static void add_each_gpu(struct renderer *renderer, const char **template)
{
    const char *end = past_condition(*template);
    for (renderer->nth_gpu = 0; renderer->nth_gpu < MAX(renderer->candidate->gpu_count, 1);
         renderer->nth_gpu++) {
        add_text(renderer, renderer->nth_gpu ? "," : "");
        add_until(renderer, *template, end);
    }
    renderer->nth_gpu = UNKNOWN;
    *template = end;
}

/* The template is just past a dollar sign. */
static void add_variable(struct renderer *renderer, const char **template)
{
    const struct candidate *candidate = renderer->candidate;
    const bool is_if = takes(template, "if_");
    if (is_if || takes(template, "unless_")) {
        if (condition_holds(renderer, template) != is_if)
            *template = past_condition(*template);
        return;
    }
    if (takes(template, "each_gpu<")) {
        add_each_gpu(renderer, template);
        return;
    }
    if (takes(template, ">") || add_file(renderer, template))
        return;
    const char *word = word_for(renderer, template);
    const double number = word ? NAN : number_for(renderer, template);
    char text[64];
    if (word) {
        add_text(renderer, word);
    } else if (!isnan(number)) {
        add_text(renderer, SET_TEXT(text, "%.0f", number));
    } else if (takes(template, "accelerator")) {
        /* NNAPI's name for the device goes between quotes, in JSON and in code. */
        const char *name = candidate->driver[0] ? candidate->driver : candidate->name;
        add_text(renderer, SET_TEXT(text, "%.*s", (int)strcspn(name, "\"\\"), name));
    } else {
        add_text(renderer, "$");
    }
}

static void add_until(struct renderer *renderer, const char *template, const char *end)
{
    while (template <end) {
        const size_t plain = strcspn(template, "$");
        add_bytes(renderer, template, plain);
        template += plain;
        if (takes(&template, "$"))
            add_variable(renderer, &template);
    }
}

/* On a line of its own, after what is there. */
static void add_template(struct renderer *renderer, const char *template)
{
    if (!template || !*template)
        return;
    add_text(renderer, renderer->length ? "\n" : "");
    add_until(renderer, template, template + strlen(template));
}

static const char *take_text(struct cost_context *context, struct renderer *renderer)
{
    const char *text = cost_context_copy_text(context, renderer->length ? renderer->text : NULL);
    renderer->length = 0;
    return text;
}

struct stem {
    const char *text;
    int length;
};

static struct stem stem_of(const char *path, size_t longest)
{
    const char *name = path ? file_name(path) : "model";
    const char *dot = strrchr(name, '.');
    size_t length = MIN(dot ? (size_t)(dot - name) : strlen(name), longest);
    while (length && (name[length] & 0xC0) == 0x80) /* The cut must not split a character. */
        length--;
    return (struct stem){.text = name, .length = (int)length};
}

/* What a recipe writes goes into the current folder, under the input's name with a part added, so
 * that it replaces no file of the user's. */
static void name_export(struct renderer *renderer)
{
    const struct stem stem = stem_of(renderer->file, LONGEST_STEM);
    SET_TEXT(renderer->exported, "%s%.*s.exported", stem.text[0] == '-' ? "./" : "", stem.length,
             stem.text);
}

static void name_copy(struct renderer *renderer, const char *precision, const char *extension)
{
    const struct stem stem =
        stem_of(renderer->file, renderer->exports ? sizeof renderer->exported : LONGEST_STEM);
    SET_TEXT(renderer->copy, "%.*s.%s%s", stem.length, stem.text, precision, extension);
}

/* A stored workload may say anything, and the word goes into a command. */
static bool is_weight_format(const char *word)
{
    return word && word_find(weight_format_words, word) != UNKNOWN;
}

/* Adds the export and the conversion, and leaves `file` at what they make. Where one of them has no
 * recipe, neither is given. */
static void add_recipe(struct renderer *renderer, const struct runtime *runtime)
{
    const struct candidate *candidate = renderer->candidate;
    const struct accel_workload *workload = renderer->workload;
    const struct exporter *exporter = runtime_find_exporter(runtime, workload->format);
    /* A stored workload's `path` is that of its JSON, and its `name` is still the model's. */
    const bool is_named = strcmp(workload->name, "(in memory)") != 0;
    const bool is_own = is_named && list_has(runtime->formats, workload->format);
    const bool requantizes = runtime->requantize_recipe &&
                             is_weight_format(workload->weight_format) && (is_own || exporter) &&
                             notes_have(&workload->assumptions, REASON_ASSUMED_WEIGHTS);
    const char *conversion =
        requantizes ? runtime->requantize_recipe : runtime->recipes[candidate->conversion];
    renderer->file = is_named && is_quotable(renderer->name) ? renderer->name : NULL;
    name_export(renderer);
    renderer->exports = exporter && exporter->recipe && (candidate->how_to_export || requantizes);
    if (renderer->exports)
        add_template(renderer, exporter->recipe);
    if (renderer->exports && runtime->default_file)
        renderer->file = SET_TEXT(renderer->export_file, "%s%s", renderer->exported,
                                  strrchr(runtime->default_file, '.'));
    else if (!is_own)
        renderer->file = runtime->default_file;
    if (!candidate->conversion && !requantizes)
        return;
    if (runtime->default_file)
        name_copy(renderer,
                  requantizes ? workload->weight_format : conversion_words[candidate->conversion],
                  strrchr(runtime->default_file, '.'));
    if (is_own && candidate->conversion && candidate->from_original)
        renderer->file = NULL;
    add_template(renderer, conversion);
    renderer->length = conversion ? renderer->length : 0;
    renderer->file = renderer->copy;
}

void settings_render(struct cost_context *context, const struct execution_provider *provider,
                     struct candidate *candidate)
{
    const char *settings = candidate->trains ? provider->training_settings : provider->settings;
    struct renderer renderer;
    renderer.context = context; /* An initializer would clear the large buffer too. */
    renderer.candidate = candidate;
    renderer.workload = context->input->workloads[candidate->variant];
    renderer.copy[0] = '\0';
    renderer.length = 0;
    renderer.nth_gpu = UNKNOWN;
    char command[HUB_COMMAND_BYTES], downloaded[PATH_BYTES];
    const bool is_on_hub = hub_name_download(renderer.workload->name, command, downloaded);
    renderer.name = is_on_hub ? downloaded : renderer.workload->name;
    candidate->download = is_on_hub ? cost_context_copy_text(context, command) : NULL;
    add_recipe(&renderer, runtimes[context->runtime]);
    candidate->recipe = take_text(context, &renderer);
    add_template(&renderer, candidate->trains ? provider->training_snippet : provider->snippet);
    candidate->snippet = take_text(context, &renderer);
    add_template(&renderer, settings ? settings : "{}");
    candidate->settings = take_text(context, &renderer);
    candidate->needs = cost_context_copy_text(context, provider->needs);
}
