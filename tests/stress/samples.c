#include "tests/stress/samples.h"

#include "base/text.h"
#include "os/file.h"
#include "os/os.h"
#include "tests/support/onnx_text.h"
#include "tests/support/pickle_text.h"
#include "tests/support/pt2_text.h"
#include "tests/support/tflite_text.h"

#include <glob.h>

static const char *saved(const char *name, const char *ending, struct accel_model model)
{
    return write_bytes(formatted("models/%s%s", name, ending), model.data, model.bytes);
}

static void put(FILE *file, uint64_t number, size_t bytes)
{
    fwrite(&number, bytes, 1, file);
}

static void put_text(FILE *file, const char *text)
{
    put(file, strlen(text), 8);
    fputs(text, file);
}

static const char *gguf_file(const char *name)
{
    static const char *const tensors[] = {"token_embd",    "blk.0.attn_q",      "blk.0.attn_k",
                                          "blk.0.attn_v",  "blk.0.attn_output", "blk.0.ffn_up",
                                          "blk.0.ffn_down"};
    enum { WIDTH = 32, BYTES = WIDTH * WIDTH * 4, NUMBER = 4, TEXT = 8 };
    const char *path = write_text(formatted("models/%s.gguf", name), "");
    FILE *file = fopen(path, "w");
    fputs("GGUF", file);
    put(file, 3, 4), put(file, LENGTH(tensors), 8), put(file, 3, 8);
    put_text(file, "general.architecture"), put(file, TEXT, 4), put_text(file, name);
    put_text(file, formatted("%s.embedding_length", name)), put(file, NUMBER, 4);
    put(file, WIDTH, 4);
    put_text(file, formatted("%s.attention.head_count", name)), put(file, NUMBER, 4);
    put(file, 2, 4);
    for (size_t i = 0; i < LENGTH(tensors); i++) {
        put_text(file, formatted("%s.weight", tensors[i]));
        put(file, 2, 4), put(file, WIDTH, 8), put(file, WIDTH, 8);
        put(file, 0, 4), put(file, i * BYTES, 8);
    }
    fprintf(file, "%*s", (int)(LENGTH(tensors) + 1) * BYTES, "");
    fclose(file);
    return path;
}

/* The writer takes only UTF-8, so the name goes in afterwards. */
static const char *tflite_file(const char *name)
{
    const size_t length = strlen(name);
    char *blank = memset(formatted("%s", name), 'Q', length);
    const struct accel_model model = tflite_model(
        formatted("input %s:fp32:?,16; FULLY_CONNECTED %s w:fp32:16,16 - > y:fp32:?,16; "
                  "%s y > z:fp32:?,16; output z",
                  blank, blank, blank));
    for (char *at; (at = memmem(model.data, model.bytes, blank, length));)
        memcpy(at, name, length); // NOLINT(bugprone-not-null-terminated-result): the NUL is there
    return saved(name, ".tflite", model);
}

/* As JSON has it. A byte that is no UTF-8 becomes a letter. */
static const char *escaped(const char *text)
{
    const char *json = "";
    for (; *text; text++)
        json = formatted("%s\\u%04x", json, (uint8_t)*text);
    return json;
}

static const char *safetensors_file(const char *path, const char *name)
{
    FILE *file = fopen(path = write_text(path, ""), "w");
    put_text(file, formatted("{\"%s.weight\": {\"dtype\": \"F32\", \"shape\": [4, 8], "
                             "\"data_offsets\": [0, 128]}}",
                             escaped(name)));
    fprintf(file, "%128s", "");
    fclose(file);
    return path;
}

static const char *model_folder(const char *name)
{
    write_text(formatted("models/%s/config.json", name),
               formatted("{\"model_type\": \"llama\", \"architectures\": [\"%s\"], \"vocab_size\": "
                         "100, \"hidden_size\": 64, \"intermediate_size\": 128, "
                         "\"num_hidden_layers\": 2, \"num_attention_heads\": 4}",
                         escaped(name)));
    safetensors_file(formatted("models/%s/weights.safetensors", name), name);
    return scratch(formatted("models/%s", name));
}

static const char *inspection_file(const char *name, const char *model)
{
    struct accel_workload *workload;
    struct accel_error error;
    if (accel_inspect(&AT_PATH(model), NULL, &workload, &error))
        fail_msg("%s", error.message);
    char *json = accel_workload_format(workload, ACCEL_FORMAT_JSON, 0);
    const char *path = write_text(formatted("models/%s.json", name), json);
    accel_free(json);
    accel_workload_free(workload);
    return path;
}

const char *const *sample_models(const char *name)
{
    static const char *paths[10];
    const char **path = paths, *json = escaped(name);
    *path++ = saved(name, ".onnx",
                    onnx_model(formatted("input %.60s fp32 n%.60s,16; weight w fp32 16,16; "
                                         "y = MatMul %.60s w; z%.60s = Op%s y; output z%.60s;",
                                         name, name, name, name, name, name)));
    *path++ = tflite_file(name);
    *path++ = saved(name, ".pt2",
                    pt2_model(formatted("input x%s f32 s0@2,8\nparameter w f32 4,8\n"
                                        "y f32 s0@2,4 = aten.linear input=x%s weight=w\n"
                                        "z f32 s0@2,4 = my.%s self=y\noutput z",
                                        json, json, json)));
    *path++ = saved(name, ".pt", pickle_archive(formatted("} '%s.weight T4x8=0 s", name), NULL));
    *path++ = safetensors_file(formatted("models/%s.safetensors", name), name);
    *path++ = gguf_file(name);
    *path++ = model_folder(name);
    *path++ = inspection_file(name, paths[0]);
    *path++ = "@mobilenet-v2";
    return paths;
}

struct accel_options with_replay_worker(void)
{
    static int count;
    const char *tapes = scratch(formatted("tapes%d", count++));
    assert_true(os_make_folders(tapes));
    setenv("TAPES", tapes, true);
    setenv("TAPED_WORKER", built("libexec/accel-probe/accel-probe-worker"), true);
    return OPTIONS(.worker_path = built("tests/replay-worker"), .budget_ms = 300000);
}

static char *format_one(const struct values *values, int value, int format, unsigned flags)
{
    return value == 0   ? accel_profile_format(values->profile, format, flags)
           : value == 1 ? accel_workload_format(values->workload, format, flags)
           : value == 2 ? accel_ranking_format(values->ranking, format, flags)
           : value == 3
               ? accel_diagnosis_format(values->diagnosis, format, flags)
               : accel_error_format(values->error.status ? &values->error : NULL, format, flags);
}

char *values_format(const struct values *values, int value, int format, unsigned flags)
{
    char *text = format_one(values, value, format, flags);
    char *expiry = text && format == ACCEL_FORMAT_LABELS ? strchr(text, '=') : NULL;
    if (expiry)
        memset(expiry, '=', strcspn(expiry, "\n"));
    return text;
}

void values_free(struct values *values)
{
    accel_profile_free(values->profile);
    accel_workload_free(values->workload);
    accel_ranking_free(values->ranking);
    accel_diagnosis_free(values->diagnosis);
}

int run_pretending(void *context, const struct accel_choice *candidate, const char *variables,
                   struct accel_run *run)
{
    (void)context;
    run->latency_ms = candidate->api == ACCEL_API_NATIVE ? 1 : 2;
    return !strstr(variables, "ACCEL_HOST=") || !strstr(variables, "ACCEL_COMPLETE=1\n");
}

bool has_files(const char *folder, const char *pattern)
{
    char path[PATH_BYTES];
    glob_t found = {0};
    const bool has = glob(SET_TEXT(path, "%s/%s", folder, pattern), 0, NULL, &found) == 0;
    globfree(&found);
    return has;
}

bool is_exhaustive(void)
{
    return os_variable("STRESS");
}
