/* GGUF files that the tests write. Their weights are holes. */
#include "core/quantization.h"
#include "tests/support/workloads.h"

#include <unistd.h>

enum { F32 = 0, F16 = 1, Q4_0 = 2, Q8_0 = 8, Q4_K = 12, Q6_K = 14 };

struct llama {
    int version, type, blocks, width, wide, vocabulary, experts;
    bool tied;
    const char *architecture, *extra_key;
    int extra_value;
    int part, parts; /* each holds as many of the blocks; the first has the rest too */
    int first_block;
    const char *suffix; /* of each tensor's name */
};

#define SMALL(...) ((struct llama){3, Q4_K, 2, 256, 512, 1000, __VA_ARGS__})

struct writer {
    FILE *file;
    const char *suffix;
    uint64_t keys, tensors, data_bytes;
};

static void put(struct writer *writer, uint64_t number, size_t bytes)
{
    fwrite(&number, bytes, 1, writer->file);
}

static void put_text(struct writer *writer, const char *text)
{
    put(writer, strlen(text), 8);
    fputs(text, writer->file);
}

static void put_key(struct writer *writer, const char *key, int type)
{
    writer->keys++;
    put_text(writer, key);
    put(writer, type, 4);
}

static void put_number(struct writer *writer, const char *prefix, const char *key, int value)
{
    put_key(writer, formatted("%s.%s", prefix, key), 4);
    put(writer, value, 4);
}

static void put_tensor(struct writer *writer, const char *name, int type, uint64_t k, uint64_t n,
                       uint64_t experts)
{
    const uint64_t dims[] = {k, n, experts}, rank = 1 + !!n + !!experts;
    const struct weight_type *facts = weight_type_numbered(type);
    writer->tensors++;
    put_text(writer, formatted("%s.weight%s", name, writer->suffix));
    put(writer, rank, 4);
    fwrite(dims, 8, rank, writer->file);
    put(writer, type, 4);
    put(writer, writer->data_bytes, 8);
    writer->data_bytes +=
        facts ? k * MAX(n, 1) * MAX(experts, 1) / facts->block_elements * facts->block_bytes : 0;
}

static void put_settings(struct writer *writer, const struct llama *model)
{
    const char *architecture = model->architecture ? model->architecture : "llama";
    put_key(writer, "general.architecture", 8);
    put_text(writer, architecture);
    put_number(writer, architecture, "embedding_length", model->width);
    put_number(writer, architecture, "attention.head_count", 8);
    put_number(writer, architecture, "attention.head_count_kv", 2);
    put_number(writer, architecture, "expert_used_count", 2);
    if (model->extra_key)
        put_number(writer, architecture, model->extra_key, model->extra_value);
    put_key(writer, "tokenizer.ggml.tokens", 9);
    put(writer, 8, 4);
    put(writer, model->vocabulary, 8);
    for (int i = 0; i < model->vocabulary; i++)
        put_text(writer, "token");
}

static void put_block(struct writer *writer, const struct llama *model, int i)
{
    const int width = model->width, type = model->type, experts = model->experts;
    const char *ending = experts ? "_exps" : "";
    put_tensor(writer, formatted("blk.%d.attn_norm", i), F32, width, 0, 0);
    put_tensor(writer, formatted("blk.%d.ffn_down%s", i, ending), type, model->wide, width,
               experts);
    put_tensor(writer, formatted("blk.%d.ffn_gate%s", i, ending), type, width, model->wide,
               experts);
    put_tensor(writer, formatted("blk.%d.ffn_up%s", i, ending), type, width, model->wide, experts);
    put_tensor(writer, formatted("blk.%d.attn_k", i), type, width, width / 4, 0);
    put_tensor(writer, formatted("blk.%d.attn_output", i), type, width, width, 0);
    put_tensor(writer, formatted("blk.%d.attn_q", i), type, width, width, 0);
    put_tensor(writer, formatted("blk.%d.attn_v", i), type, width, width / 4, 0);
}

static size_t header_bytes;

static const char *write_gguf(const char *name, struct llama model)
{
    const char *path = write_text(name, "");
    struct writer writer = {.file = fopen(path, "w"), .suffix = model.suffix ? model.suffix : ""};
    fwrite("GGUF", 4, 1, writer.file);
    put(&writer, model.version, 4);
    fseek(writer.file, 24, SEEK_SET);
    put_number(&writer, "split", "count", model.parts);
    if (!model.part) {
        put_settings(&writer, &model);
        put_tensor(&writer, "token_embd", Q6_K, model.width, model.vocabulary, 0);
    }
    if (!model.part && !model.tied)
        put_tensor(&writer, "output", Q6_K, model.width, model.vocabulary, 0);
    for (int i = model.part + model.first_block; i < model.blocks; i += MAX(model.parts, 1))
        put_block(&writer, &model, i);
    header_bytes = (ftell(writer.file) + 31) / 32 * 32;
    fseek(writer.file, 8, SEEK_SET);
    put(&writer, writer.tensors, 8);
    put(&writer, writer.keys, 8);
    assert_int_equal(fclose(writer.file) || truncate(path, header_bytes + writer.data_bytes), 0);
    return path;
}

static json_t *inspect(struct llama model, struct accel_options options)
{
    return inspect_model(AT_PATH(write_gguf("m.bin", model)), options);
}

enum { ATTENTION = 256 * 256 * 5 / 2, MLP = 3 * 256 * 512, TABLE = 256 * 1000 };

TEST(a_llama_has_its_sizes_and_its_work)
{
    for (int version = 2; version <= 3; version++) {
        struct llama model = SMALL(.tied = false);
        model.version = version;
        json_t *json = inspect(model, OPTIONS(.prompt = 10, .generate = 4, .context = 100));
        assert_json(json, "runtime", "llama.cpp");
        assert_json(json, "precision", "int8");
        assert_number(json_number_at(json, "parameters"), 2 * (ATTENTION + MLP + 256) + 2 * TABLE);
        assert_number(json_number_at(json, "language.kv_cache_bytes"), 2 * 100 * 2 * 64 * 2);
        /* The prompt has one row of logits. A generated token sees 12 on average. */
        assert_number(json_number_at(json, "macs"),
                      14 * 2 * (ATTENTION + MLP) + 5 * TABLE + 2 * 2 * 256 * (10 * 10 + 4 * 12));
    }
}

TEST(each_type_has_its_true_size)
{
    static const double bits[][2] = {{F32, 32},   {F16, 16},    {Q4_0, 4.5},
                                     {Q8_0, 8.5}, {Q4_K, 4.5},  {10, 2.625},
                                     {23, 4.25},  {19, 1.5625}, {39, 4.25}};
    FOR_EACH(row, bits, LENGTH(bits)) {
        struct llama model = SMALL(.tied = true);
        model.type = (int)(*row)[0];
        assert_number(json_number_at(inspect(model, DEFAULTS), "weight_bytes"),
                      2 * ((ATTENTION + MLP) * (*row)[1] / 8 + 1024) + TABLE * 6.5625 / 8);
    }
}

TEST(only_the_active_experts_work)
{
    json_t *dense = inspect(SMALL(.tied = true), DEFAULTS),
           *sparse = inspect(SMALL(.experts = 8, true), DEFAULTS);
    const double parameters = json_number_at(dense, "parameters");
    assert_number(json_number_at(sparse, "parameters"), parameters + 7 * 2 * MLP);
    assert_number(json_number_at(sparse, "language.active_parameters"), parameters + 2 * MLP);
    assert_number(json_number_at(sparse, "macs") - json_number_at(dense, "macs"), 640.0 * 2 * MLP);
}

TEST(a_window_shortens_the_cache_and_an_encoder_has_none)
{
    json_t *json = inspect(SMALL(.architecture = "gemma2", "attention.sliding_window", 1024),
                           OPTIONS(.context = 8192));
    assert_number(json_number_at(json, "language.kv_cache_bytes"), 256 * (8192 + 1024 + 512));
    json = inspect(SMALL(.architecture = "unheard_of", "attention.sliding_window", 1024),
                   OPTIONS(.context = 8192));
    assert_number(json_number_at(json, "language.kv_cache_bytes"), 256 * 2 * 8192);
    assert_json(json, "estimated", "true");
    json = inspect(SMALL(.architecture = "llama4"), OPTIONS(.context = 16384));
    assert_number(json_number_at(json, "language.kv_cache_bytes"), 256 * 2 * (8192 + 512));
    json = inspect(SMALL(.extra_key = "attention.shared_kv_layers", 1), OPTIONS(.context = 8192));
    assert_number(json_number_at(json, "language.kv_cache_bytes"), 256 * 8192);
    json = inspect(SMALL(.architecture = "bert", "attention.causal", 0), DEFAULTS);
    assert_json(json, "language", "null");
    assert_json(json, "inputs.0.shape", "[1,128]");
    json = inspect(SMALL(.extra_key = "context_length", 256), DEFAULTS);
    assert_json(json, "inputs.0.shape", "[1,192]");
    assert_json(json, "warnings", "[]");
}

TEST(a_pooled_model_embeds_and_a_projector_is_not_the_folders_model)
{
    assert_json(inspect(SMALL(.extra_key = "pooling_type", 3), DEFAULTS), "language", "null");
    assert_json(inspect(SMALL(.extra_key = "pooling_type", 0), DEFAULTS), "language.blocks", "2");
    write_gguf("pair/mmproj-m.gguf", SMALL(.architecture = "clip"));
    write_gguf("pair/m.gguf", SMALL(.tied = true));
    assert_json(inspect_model(AT_PATH(scratch("pair")), DEFAULTS), "architecture", "llama");
}

TEST(a_folders_quantizations_are_variants_whether_whole_or_in_shards)
{
    write_text("repo/config.json", "{\"model_type\": \"llama\"}");
    write_gguf("repo/mmproj-m.gguf", SMALL(.architecture = "clip"));
    write_gguf("repo/m-Q4_K.gguf", SMALL(.tied = true));
    write_gguf("repo/m-Q4_0.gguf", (struct llama){3, Q4_0, 2, 256, 512, 1000, .tied = false});
    for (int part = 0; part < 2; part++)
        write_gguf(formatted("repo/Q8_0/m-Q8_0-0000%d-of-00002.gguf", part + 1),
                   (struct llama){3, Q8_0, 2, 256, 512, 1000, .part = part, .parts = 2});
    const char *select =
        formatted("accel-probe select %s --profile tests/data/zen5.json --json", scratch("repo"));
    json_t *json = parse_json(shell("%s", select).out);
    assert_json(json, "choice.runtime", "llama.cpp");
    assert_int_equal(json_array_size(json_at(json, "ranking")), 3);
    assert_contains(json_shown(json, "ranking"), "Q8_0/m-Q8_0-00001-of-00002.gguf");

    write_gguf("repo/other.gguf", (struct llama){3, F16, 2, 512, 512, 1000, .tied = true});
    assert_contains(shell("%s", select).out, "and other.gguf (they have");
}

TEST(a_missing_block_and_an_adapter_are_named)
{
    assert_refused(AT_PATH(write_gguf("m", SMALL(.extra_key = "block_count", 32))), DEFAULTS,
                   "damaged_file", "32 blocks, but has no tensors for blk.2");
    assert_refused(AT_PATH(write_gguf("m", SMALL(.first_block = 1))), DEFAULTS, "damaged_file",
                   "blk.0");
    assert_refused(AT_PATH(write_gguf("m", (struct llama){3, Q4_0, 1025, 32, 32, 8, .tied = true})),
                   DEFAULTS, "too_large", "1024 blocks");
    assert_refused(AT_PATH(write_gguf("m", SMALL(.suffix = ".lora_a"))), DEFAULTS,
                   "unsupported_format", "LoRA adapter");
}

TEST(parts_are_one_model_and_a_missing_one_is_named)
{
    const char *first = write_gguf("split/m-00001-of-00002.gguf", SMALL(.parts = 2));
    assert_refused(AT_PATH(first), DEFAULTS, "missing_file", "m-00002-of-00002.gguf is missing");
    const char *second = write_gguf("split/m-00002-of-00002.gguf", SMALL(.part = 1, 2));
    const char *whole = json_shown(inspect(SMALL(.tied = false), DEFAULTS), "layers");
    assert_json(inspect_model(AT_PATH(second), DEFAULTS), "layers", whole);
    assert_json(inspect_model(AT_PATH(scratch("split")), DEFAULTS), "layers", whole);
    assert_int_equal(truncate(second, 5000), 0);
    assert_refused(AT_PATH(first), DEFAULTS, "truncated_file", "m-00002-of-00002.gguf: truncated");
    write_text("split/m-00002-of-00002.gguf", "<html>This page was not found.</html>");
    assert_refused(AT_PATH(first), DEFAULTS, "damaged_file", "does not begin with GGUF");
    assert_refused(AT_PATH(write_gguf("renamed.gguf", SMALL(.parts = 2))), DEFAULTS, "missing_file",
                   "one of 2 parts");
}

static long bytes_read(void)
{
    const char *counts = read_file("/proc/self/io", NULL);
    return strtol(counts + strlen("rchar:"), NULL, 10);
}

TEST(of_forty_gigabytes_only_the_header_is_read)
{
    const char *path =
        write_gguf("large.gguf", (struct llama){3, Q4_K, 80, 8192, 28672, 128256, .tied = false});
    const long before = bytes_read();
    assert_true(json_number_at(inspect_model(AT_PATH(path), DEFAULTS), "weight_bytes") > 40e9);
    assert_in_range(bytes_read() - before, 1, 2 * header_bytes);
}

TEST(damage_is_refused_with_its_place)
{
    struct llama model = SMALL(.tied = true);
    model.version = 1;
    assert_refused(AT_PATH(write_gguf("m", model)), DEFAULTS, "unsupported_format",
                   "another version");
    model.version = 3;
    model.type = 99;
    assert_refused(AT_PATH(write_gguf("m", model)), DEFAULTS, "unsupported_format",
                   "blk.0.ffn_down.weight, at byte");
    model = (struct llama){3, Q4_0, 2, 32, 32, 8, .experts = 2};
    struct accel_model whole = {0};
    whole.data = read_file(write_gguf("m", model), &whole.bytes);
    for (struct accel_model cut = whole; (cut.bytes -= 7) > 8;)
        assert_refused(cut, DEFAULTS, "truncated_file", "at byte");
    assert_survives_damage(whole, header_bytes, 1500);
}

RUN_TESTS(T(a_llama_has_its_sizes_and_its_work), T(each_type_has_its_true_size),
          T(only_the_active_experts_work), T(a_window_shortens_the_cache_and_an_encoder_has_none),
          T(a_pooled_model_embeds_and_a_projector_is_not_the_folders_model),
          T(a_folders_quantizations_are_variants_whether_whole_or_in_shards),
          T(a_missing_block_and_an_adapter_are_named),
          T(parts_are_one_model_and_a_missing_one_is_named),
          T(of_forty_gigabytes_only_the_header_is_read), T(damage_is_refused_with_its_place))
