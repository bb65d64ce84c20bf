/* Large and hostile files, through the command. */
#include "base/text.h"
#include "model/reading.h"
#include "tests/support/onnx_text.h"
#include "tests/support/pickle_text.h"
#include "tests/support/pt2_text.h"
#include "tests/support/rankings.h"
#include "tests/support/tflite_text.h"
#include "tests/support/workloads.h"

#include <sys/uio.h>
#include <unistd.h>

/* `count` times the pattern, in which '#' is the number of the copy and '+' is the next. */
static char *copies(int count, const char *pattern)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (int i = 0; i < count; i++)
        for (const char *at = pattern; *at; at++)
            *at == '#' || *at == '+' ? fprintf(out, "%d", i + (*at == '+')) : putc(*at, out);
    fclose(out);
    char *kept = formatted("%s", text);
    free(text);
    return kept;
}

static char *saved(struct accel_model model)
{
    return write_bytes("model", model.data, model.bytes);
}

/* Each of these writes a file that has `count` of something, and returns its path. */

static char *onnx_nodes(int count)
{
    return onnx_file("model", formatted("input t0 fp32 1,8; %s output t%d;",
                                        copies(count, "t+ = Relu t#;"), count));
}

static char *onnx_weights(int count)
{
    return onnx_file("model",
                     formatted("input t0 fp32 1,8; %s output t%d;",
                               copies(count, "external w# fp32 8,8; t+ = MatMul t# w#;"), count));
}

static char *onnx_inputs(int count)
{
    return onnx_file("model", formatted("%s output x0;", copies(count, "input x# fp32 1,?;")));
}

static char *onnx_graphs(int count)
{
    return onnx_file("model",
                     formatted("input x fp32 1; %s %s output x;",
                               copies(count, "y = If x then_branch={ "), copies(count, "};")));
}

static char *onnx_attributes(int count)
{
    const char *signature = "function f:F x y { y = Relu x; };";
    const struct accel_model empty = onnx_model(signature);
    /* Another function: field 25, with its length in two bytes, and empty attributes in field 11.
     */
    FILE *file = fopen(saved(empty), "a");
    fprintf(file, "\xCA\x01%c%c", 0x80 | (2 * count & 0x7F), 2 * count >> 7);
    while (count--)
        fwrite("\x5A", 1, 2, file);
    fclose(file);
    return scratch("model");
}

/* The innermost function runs 2^count times. */
static char *onnx_doubling(int count, const char *body)
{
    return onnx_file("model",
                     formatted("input x fp32 1; y = f:F%d x; output y; function f:F0 x y { %s };%s",
                               count, body,
                               copies(count, "function f:F+ x y { t = f:F# x; y = f:F# t; };")));
}

static char *onnx_calls(int count)
{
    return onnx_doubling(count, "y = Constant value_int=1;");
}

static char *onnx_reused_names(int count)
{
    return onnx_doubling(count,
                         formatted("c = Constant value_int=1; y = If c else_branch={ output x; }"
                                   " then_branch={ %s output x; };",
                                   copies(5000, "external w fp32 1;")));
}

static char *onnx_input_axes(int count)
{
    return onnx_file("model", formatted("input x fp32 %s1; output x;", copies(count - 1, "1,")));
}

static char *onnx_weight_axes(int count)
{
    return onnx_file("model", formatted("weight w fp32 %s1; output w;", copies(count - 1, "1,")));
}

static char *onnx_name_bytes(int count)
{
    return onnx_file("model", formatted("input x fp32 1; hint %s; output x;", copies(count, "x")));
}

static char *tflite_operators(int count)
{
    return saved(tflite_model(formatted("input t0:fp32:1,8; %s output t%d",
                                        copies(count, "RELU t# > t+:fp32:1,8;"), count)));
}

static char *tflite_doubling(int count, const char *innermost)
{
    const char *twice =
        "input x:fp32:1; CALL x > t:fp32:1 @0=+; CALL t > y:fp32:1 @0=+; output y; graph;";
    return saved(tflite_model(formatted("%s %s", copies(count, twice), innermost)));
}

static char *tflite_calls(int count)
{
    return tflite_doubling(count, "input x:fp32:1; output x");
}

/* A graph of many tensors and one operator runs 2^count times. */
static char *tflite_tensors(int count)
{
    return tflite_doubling(count, formatted("input x:fp32:1; ADD_N x %s > y:fp32:1; output y",
                                            copies(100, "w#:fp32:1 ")));
}

static char *tflite_signatures(int count)
{
    return saved(
        tflite_model(formatted("input x:fp32:1; output x; %s", copies(count, "signature s# 0;"))));
}

static char *pt2_operands(int count)
{
    return saved(
        pt2_model(formatted("input x f32 8\ny f32 8 = aten.einsum equation='%si [%sx]\noutput y",
                            copies(count - 1, "i,"), copies(count - 1, "x,"))));
}

static char *pt2_nodes(int count)
{
    return saved(pt2_model(formatted("input t0 f32 8\n%soutput t%d",
                                     copies(count, "t+ f32 8 = aten.relu t#\n"), count)));
}

static char *zip_records(int count)
{
    const struct accel_model archive = pt2_archive((struct pt2_record[]){{"m", ""}, {0}}, true);
    char *wide = memmem(archive.data, archive.bytes, "PK\6\6", 4);
    memcpy(wide + 32, &(uint64_t){count}, sizeof(uint64_t));
    FILE *file = fopen(saved(archive), "r+");
    fseek(file, count * 64L, SEEK_SET);
    fwrite(wide, 1, (const char *)archive.data + archive.bytes - wide, file);
    fclose(file);
    return scratch("model");
}

static char *pickle_tensors(int count)
{
    return saved(pickle_bare(formatted("} ( 'a T8x8=w >0 %s u", copies(count, "'l#.weight <0 "))));
}

static char *pickle_lists(int count)
{
    return write_text("model", formatted("\x80\2N%s.", copies(count, "\x85")));
}

/* Each key's value is looked through, and they all have one long list. */
static char *pickle_shared_lists(int count)
{
    return saved(pickle_bare(formatted("} ( 'k ( T8=w:LongStorage >0 %s l >1 %s u",
                                       copies(count, "<0 "), copies(count, "'k <1 "))));
}

static char *pickle_opcodes(int count)
{
    return write_text("model", formatted("\x80\2%s.", copies(count / 2, "N0")));
}

static char *pickle_values(int count)
{
    return write_text("model", formatted("\x80\2%s.", copies(count, "]")));
}

static char *safetensors_file(const char *name, const char *header)
{
    char *path = write_bytes(name, &(uint64_t){strlen(header)}, sizeof(uint64_t));
    FILE *file = fopen(path, "a");
    fprintf(file, "%s%256s", header, "");
    fclose(file);
    return path;
}

#define FACTS "{\"dtype\":\"F32\",\"shape\":[8,8],\"data_offsets\":[0,256]}"

static char *safetensors_header(int count)
{
    return formatted("{%s\"w\":" FACTS "}", copies(count - 1, "\"l#.weight\":" FACTS ","));
}

static char *safetensors_tensors(int count)
{
    return safetensors_file("model", safetensors_header(count));
}

static char *safetensors_axes(int count)
{
    return safetensors_file(
        "model",
        formatted("{\"fc.weight\":{\"dtype\":\"F32\",\"shape\":[%s8,8],\"data_offsets\":[0,256]}}",
                  copies(count - 2, "1,")));
}

static char *safetensors_shards(int count)
{
    const char *header = safetensors_header(10000);
    char *path = NULL;
    for (int nth = 1; nth <= count; nth++)
        path = safetensors_file(formatted("m-%05d-of-%05d.safetensors", nth, count), header);
    return path;
}

/* With a hole after it, so that the file could hold what it counts. */
static char *gguf_file(uint64_t tensors, uint64_t keys, const void *rest, size_t size)
{
    FILE *file = fopen(scratch("model"), "w");
    fwrite("GGUF\3\0\0", 1, 8, file);
    fwrite((uint64_t[]){tensors, keys}, sizeof(uint64_t), 2, file);
    fwrite(rest, 1, size, file);
    fclose(file);
    assert_int_equal(truncate(scratch("model"), 1 << 30), 0);
    return scratch("model");
}

struct __attribute__((packed)) gguf_tensor {
    uint64_t length;
    char name[16];
    uint32_t rank;
    uint64_t dims[2];
    uint32_t type;
    uint64_t offset;
};

static struct gguf_tensor gguf_tensor(int number)
{
    struct gguf_tensor tensor = {sizeof tensor.name, "", 2, {8, 8}, 0, 0};
    SET_TEXT(tensor.name, "l%d.weight", number);
    return tensor;
}

static char *gguf_tensors(int count)
{
    struct gguf_tensor *tensors = calloc(count, sizeof *tensors);
    for (int i = 0; i < count; i++)
        tensors[i] = gguf_tensor(i);
    char *path = gguf_file(count, 0, tensors, count * sizeof *tensors);
    free(tensors);
    return path;
}

static char *gguf_keys(int count)
{
    return gguf_file(0, count, "", 0);
}

/* All alike to a hash that multiplies each word once, whatever its seed: what a word's top bit
 * changes, two bits of the next word change back. */
static char *gguf_colliding_keys(int count)
{
    struct __attribute__((packed)) {
        uint64_t length, name[18];
        uint32_t type;
        uint8_t value;
    } *keys = calloc(count + 1, sizeof *keys);
    for (int i = 0; i < count; i++) {
        keys[i].length = sizeof keys->name;
        memset(keys[i].name, 'k', sizeof keys->name);
        for (int word = 0; i >> word; word++) {
            const uint64_t top = (uint64_t)(i >> word & 1) << 63;
            keys[i].name[word] ^= top;
            keys[i].name[word + 1] ^= top | top >> 32;
        }
    }
    *(struct gguf_tensor *)&keys[count] = gguf_tensor(0);
    char *path = gguf_file(1, count, keys, (count + 1) * sizeof *keys);
    free(keys);
    return path;
}

static char *gguf_strings(int count)
{
    char array[25] = "\1\0\0\0\0\0\0\0k\x09\0\0\0\x08";
    memcpy(array + 17, &(uint64_t){count}, sizeof(uint64_t));
    return gguf_file(0, 1, array, sizeof array);
}

/* Each array's one item is an array, down to one of no bytes. */
static char *gguf_arrays(int count)
{
    char key[256] = "\1\0\0\0\0\0\0\0k\x09";
    for (int i = 0; i < count - 1; i++)
        memcpy(key + 13 + 12 * i, "\x09\0\0\0\1", 6);
    return gguf_file(0, 1, key, sizeof key);
}

static char *config_blocks(int count)
{
    return write_text(
        "model",
        formatted("{\"model_type\": \"llama\", \"hidden_size\": 64, \"num_hidden_layers\": %d}",
                  count));
}

static char *saved_layers(int count)
{
    return write_text("model", formatted("{\"layers\": [{\"kind\": \"norm\"}%s]}",
                                         copies(count - 1, ",{\"kind\":\"norm\",\"inputs\":[#]}")));
}

static char *saved_blocks(int count)
{
    return write_text("model",
                      formatted("{\"layers\": [], \"language\": {\"blocks\": %d}}", count));
}

static char *saved_axes(int count)
{
    return write_text("model", formatted("{\"layers\": [], \"inputs\": [{\"shape\": [%s1]}]}",
                                         copies(count - 1, "1,")));
}

static char *json_values(int count)
{
    return write_text("model", formatted("{\"layers\": [%s0]}", copies(count, "0,")));
}

static char *json_mebibytes(int count)
{
    char *path = write_text("model", "{\"layers\": ");
    assert_int_equal(truncate(path, (off_t)count << 20), 0);
    return path;
}

static char *profile_devices(int count)
{
    return write_text(
        "model", formatted("{\"schema\": 1, \"devices\": [%s]}",
                           copies(count, "{\"id\":\"gpu#\",\"kind\":\"dgpu\",\"routes\":[]},")));
}

static void skip_if_sanitized(void)
{
#ifdef __SANITIZE_ADDRESS__
    print_message("ASan runs neither under a memory cap nor under valgrind\n");
    skip();
#endif
}

/* The CPU limit only ends a hang. */
static struct outcome capped(const char *command, const char *path)
{
    return shell("ulimit -v 250000; ulimit -t 20; accel-probe %s %s --json", command, path);
}

TEST(past_a_limit_the_refusal_names_it_and_needs_little_memory)
{
    static const struct {
        char *(*write)(int count);
        int count;
        const char *limit;
    } cases[] = {
        {onnx_nodes, 200001, "200000 nodes"},
        {onnx_inputs, 65537, "65536 inputs or outputs"},
        {onnx_graphs, 32, "32 graphs inside each other"},
        {onnx_attributes, 257, "256 attributes"},
        {onnx_calls, 30, "400000 nodes, with functions expanded"},
        {onnx_reused_names, 30, "each use of a shared part"},
        {tflite_calls, 30, "400000 operators"},
        {tflite_tensors, 12, "400000 tensors"},
        {zip_records, 400001, "400000 records"},
        {pickle_lists, 201, "200 values inside each other"},
        {pickle_shared_lists, 20000, "each use of a shared part"},
        {pickle_opcodes, 20000000, "20000000 opcodes"},
        {pickle_values, 3000000, "160 MiB"},
        {safetensors_tensors, 200001, "200000 tensors"},
        {safetensors_axes, 11, "10 axes"},
        {safetensors_shards, 21, "200000 tensors"},
        {gguf_tensors, 200001, "200000 tensors"},
        {gguf_keys, 65537, "65536 keys"},
        {gguf_strings, (1 << 24) + 1, "16777216 strings"},
        {gguf_arrays, 10, "4 arrays inside each other"},
        {config_blocks, 1025, "1024 blocks"},
        {saved_layers, 200001, "200000 layers"},
        {saved_blocks, 1025, "1024 blocks"},
        {json_values, 2000000, "2000000 JSON values"},
        {json_mebibytes, 65, "64 MiB of JSON"},
    };
    skip_if_sanitized();
    FOR_EACH(row, cases, LENGTH(cases)) {
        const struct outcome outcome = capped("inspect", row->write(row->count));
        assert_contains(outcome.out, row->limit);
        assert_contains(outcome.out, "\"too_large\"");
        assert_int_equal(outcome.status, ACCEL_ERROR_INPUT);
    }
    assert_contains(capped("list --profile", json_mebibytes(5)).out, "limit of 4.0 MiB");
    assert_contains(capped("list --profile", profile_devices(257)).out, "limit of 256 items");
    assert_int_equal(capped("list --profile", profile_devices(256)).status, ACCEL_OK);
}

TEST(a_small_limit_is_reached_and_not_passed)
{
    static const struct {
        char *(*write)(int count);
        int most;
        const char *what;
    } cases[] = {
        {onnx_input_axes, 10, "axes"},
        {onnx_weight_axes, 10, "axes"},
        {saved_axes, 10, "axes"},
        {onnx_name_bytes, WINDOW_BYTES - 1, "bytes in a name"},
        {tflite_signatures, 1024, "signatures"},
        {pt2_operands, 32, "operands"},
    };
    FOR_EACH(row, cases, LENGTH(cases)) {
        inspect_model(AT_PATH(row->write(row->most)), DEFAULTS);
        assert_refused(AT_PATH(row->write(row->most + 1)), DEFAULTS, "too_large",
                       formatted("%d %s", row->most, row->what));
    }
}

TEST(a_shortage_of_memory_is_not_blamed_on_the_file)
{
    skip_if_sanitized();
    const char *path = json_values(1900000);
    assert_contains(shell("ulimit -v 50000; accel-probe inspect %s", path).err, "out of memory");
}

TEST(a_tensor_that_is_listed_twice_is_found_in_a_long_header)
{
    const char *header =
        formatted("{%s\"l99.weight\":" FACTS "}", copies(100, "\"l#.weight\":" FACTS ","));
    assert_refused(AT_PATH(safetensors_file("model", header)), DEFAULTS, "damaged_file", "twice");
}

static const struct {
    char *(*write)(int count);
    int usual;
} formats[] = {
    {onnx_weights, 200},        {tflite_operators, 100}, {pt2_nodes, 100},    {pickle_tensors, 200},
    {safetensors_tensors, 200}, {gguf_tensors, 200},     {config_blocks, 12}, {saved_layers, 200},
};

static void skip_without_valgrind(void)
{
    skip_if_sanitized();
    if (shell("valgrind -q --tool=none accel-probe --version").status) {
        print_message("valgrind is missing, or cannot run this build\n");
        skip();
    }
}

static double instructions_to_select(const char *path)
{
    const struct outcome outcome =
        shell("valgrind --tool=callgrind --callgrind-out-file=/dev/null --toggle-collect=main "
              "accel-probe select %s --profile " LAPTOP,
              path);
    assert_in_range(outcome.status, ACCEL_OK, ACCEL_ERROR_NO_CANDIDATE);
    assert_contains(outcome.err, "Collected : ");
    return strtod(strstr(outcome.err, "Collected : ") + strlen("Collected : "), NULL);
}

TEST(ten_times_the_graph_takes_about_ten_times_the_instructions)
{
    skip_without_valgrind();
    FOR_EACH(format, formats, LENGTH(formats)) {
        const double usual = instructions_to_select(format->write(format->usual));
        const double large = instructions_to_select(format->write(10 * format->usual));
        if (!(large > 3 * usual && large < 11 * usual))
            fail_msg("format %td: %.0f and %.0f instructions", format - formats, usual, large);
    }
}

TEST(names_that_were_chosen_to_collide_cost_in_proportion_too)
{
    skip_without_valgrind();
    const double usual = instructions_to_select(gguf_colliding_keys(200));
    const double large = instructions_to_select(gguf_colliding_keys(2000));
    assert_in_range(large, 2 * usual, 11 * usual);
}

static int reads_until_shrinking = UNKNOWN;

/* Takes the place of libc's, so that the file shrinks at a known moment. */
ssize_t pread(int fd, void *bytes, size_t count, off_t offset)
{
    if (reads_until_shrinking >= 0 && reads_until_shrinking-- == 0)
        assert_int_equal(truncate(scratch("model"), offset + (off_t)count / 2), 0);
    return preadv(fd, &(struct iovec){bytes, count}, 1, offset);
}

TEST(a_file_that_shrinks_while_it_is_read_is_called_truncated)
{
    FOR_EACH(format, formats, LENGTH(formats)) {
        for (int reads = 0; reads < 4; reads++) {
            struct accel_workload *workload;
            struct accel_error error;
            const struct accel_model model = AT_PATH(format->write(2 * format->usual));
            reads_until_shrinking = reads;
            const int status = accel_inspect(&model, NULL, &workload, &error);
            const bool shrank = reads_until_shrinking < 0;
            reads_until_shrinking = UNKNOWN;
            accel_workload_free(workload);
            assert_true(shrank || reads);
            assert_int_equal(status, shrank ? ACCEL_ERROR_INPUT : ACCEL_OK);
            if (shrank)
                assert_contains(error.message, "truncated while it was being read");
        }
    }
}

RUN_TESTS(T(past_a_limit_the_refusal_names_it_and_needs_little_memory),
          T(a_small_limit_is_reached_and_not_passed),
          T(a_shortage_of_memory_is_not_blamed_on_the_file),
          T(a_tensor_that_is_listed_twice_is_found_in_a_long_header),
          T(ten_times_the_graph_takes_about_ten_times_the_instructions),
          T(names_that_were_chosen_to_collide_cost_in_proportion_too),
          T(a_file_that_shrinks_while_it_is_read_is_called_truncated))
