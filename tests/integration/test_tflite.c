/* TFLite files in, workloads out. */
#include "tests/support/tflite_text.h"
#include "tests/support/workloads.h"

#include <unistd.h>

#define assert_at(json, path, expected) assert_number(json_number_at(json, path), expected)

static json_t *inspect(const char *text)
{
    return inspect_model(tflite_model(text), DEFAULTS);
}

static void assert_exact(json_t *json, const char *shape, double macs)
{
    assert_json(json, "warnings", "[]");
    assert_json(json, "guessed", "false");
    assert_json(json, "outputs.0.shape", shape);
    assert_at(json, "macs", macs);
}

static const char network[] =
    "input x:fp32:?,?,?,3;"
    "CONV_2D x w:fp32:8,3,3,3 b:fp32:8 > c:fp32:?,?,?,8 @1=2 @2=2 @3=1;"
    "DEPTHWISE_CONV_2D c dw:fp32:1,3,3,16 - > d:fp32:?,?,?,16 @1=1 @2=1;"
    "MEAN d [1,2] > m:fp32:?,16; FULLY_CONNECTED m fw:fp32:10,16 > y:fp32:?,10; output y;";

static double network_macs(double pixels)
{
    return pixels / 4 * (8 * 27 + 16 * 9) + 160;
}

TEST(a_network_has_its_layers_and_totals)
{
    json_t *json = inspect(network);
    assert_exact(json, "[1,10]", network_macs(224 * 224));
    assert_json(json, "format", "tflite");
    assert_json(json, "inputs.0.shape", "[1,224,224,3]");
    assert_at(json, "parameters", 8 * 27 + 8 + 16 * 9 + 160);
    assert_json(json, "layers.0.op", "CONV_2D");
    assert_json(json, "layers.1.kind", "depthwise");
    assert_at(json, "layers.1.groups", 8);
    assert_json(json, "layers.3.inputs", "[2]");
}

TEST(public_models_have_their_known_counts)
{
    char *rest, *table = read_file(shared("models/expected.csv"), NULL);
    int checked = 0;
    for (char *row = strtok_r(table, "\r\n", &rest); row; row = strtok_r(NULL, "\r\n", &rest)) {
        char *cells, *name = strtok_r(row, ",", &cells), *macs = strtok_r(NULL, ",", &cells);
        if (!strstr(name, ".tflite"))
            continue;
        struct accel_model model = {.path = shared(formatted("models/%s", name))};
        for (int batch = 1; batch <= 3; batch += 2)
            assert_exact(inspect_model(model, OPTIONS(.batch = batch)),
                         formatted("[%d,%s]", batch, cells + strlen("1x")),
                         batch * strtod(macs, NULL));
        checked++;
    }
    assert_true(checked >= 5);
}

TEST(options_set_dynamic_dimensions_or_are_refused)
{
    assert_exact(inspect_model(tflite_model(network), OPTIONS(.shapes = "2x64x32x3")), "[2,10]",
                 2 * network_macs(64 * 32));
    assert_exact(inspect_model(tflite_model(network), OPTIONS(.batch = 5)), "[5,10]",
                 5 * network_macs(224 * 224));
    assert_refused(tflite_model(network), OPTIONS(.shapes = "1x8x8x4"), "usage", "fixed at 3");
    assert_refused(tflite_model(network), OPTIONS(.dims = "height=8"), "usage",
                   "dynamic dimension");

    json_t *json = inspect_model(
        tflite_model("input x:fp32:1,8; FULLY_CONNECTED x w:fp32:4,8 > y:fp32:1,4; output y;"),
        OPTIONS(.batch = 6));
    assert_at(json, "macs", 6 * 32);
    assert_json(json, "warnings.0.code", "fixed_batch");
}

/* What the statements make of an x of 2x6x8x4. The file has no shape for y. */
static const struct {
    const char *statements, *shape;
} shapes[] = {
    {"ADD x c:fp32:3,1,1,1,4 > y:fp32:*", "[3,2,6,8,4]"},
    {"CONV_2D x w:fp32:5,2,3,4 > y:fp32:* @0=1 @1=1 @2=2 @4=2", "[2,3,4,5]"},
    {"DEPTHWISE_CONV_2D x w:fp32:1,2,2,8 > y:fp32:* @0=1 @1=1 @2=1 @6=3", "[2,3,7,8]"},
    {"MAX_POOL_2D x > y:fp32:* @1=3 @2=4 @3=2 @4=2", "[2,2,3,4]"},
    {"FULLY_CONNECTED x w:fp32:5,32 > y:fp32:*", "[12,5]"},
    {"FULLY_CONNECTED x w:fp32:5,4 > y:fp32:* @2=1", "[2,6,8,5]"},
    {"BATCH_MATMUL x x > y:fp32:* @0=1", "[2,6,4,4]"},
    {"MEAN x [-1,1] > y:fp32:* @0=1", "[2,1,8,1]"},
    {"ARG_MAX x (2) > y:int32:*", "[2,6,4]"},
    {"TOPK_V2 x (3) > v:fp32:* y:int32:*", "[2,6,8,3]"},
    {"RESIZE_BILINEAR x [3,5] > y:fp32:*", "[2,3,5,4]"},
    {"SPACE_TO_DEPTH x > y:fp32:* @0=2", "[2,3,4,16]"},
    {"DEPTH_TO_SPACE x > y:fp32:* @0=2", "[2,12,16,1]"},
    {"SPACE_TO_BATCH_ND x [2,3] [0,0,1,0] > y:fp32:*", "[12,3,3,4]"},
    {"BATCH_TO_SPACE_ND x [2,1] [1,0,0,2] > y:fp32:*", "[1,11,6,4]"},
    {"RESHAPE x > y:fp32:* @0=[-1,32]", "[12,32]"},
    {"EXPAND_DIMS x (-1) > y:fp32:*", "[2,6,8,4,1]"},
    {"RESHAPE x [1,-1,1] > r:fp32:*; SQUEEZE r > y:fp32:* @0=[-1]", "[1,384]"},
    {"TRANSPOSE x [0,3,1,2] > y:fp32:*", "[2,4,6,8]"},
    {"CONCATENATION x x > y:fp32:* @0=-2", "[2,6,16,4]"},
    {"PACK x x x > y:fp32:* @1=1", "[2,3,6,8,4]"},
    {"UNPACK x > a:fp32:* y:fp32:*", "[6,8,4]"},
    {"SPLIT (2) x > a:fp32:* y:fp32:*", "[2,6,4,4]"},
    {"SPLIT_V x [1,-1] (1) > a:fp32:* y:fp32:*", "[2,5,8,4]"},
    {"PAD x [0,0,1,2,0,1,0,0] > y:fp32:*", "[2,9,9,4]"},
    {"TILE x [1,2,1,3] > y:fp32:*", "[2,12,8,12]"},
    {"SLICE x [0,2,1,0] [1,-1,3,-1] > y:fp32:*", "[1,4,3,4]"},
    {"STRIDED_SLICE x [0,1,0] [0,-1,0] [1,2,-3] > y:fp32:* @0=4 @1=4 @4=1", "[2,3,4]"},
    {"STRIDED_SLICE x [0,0,0] [0,0,2] [1,1,1] > y:fp32:* @2=1 @3=2", "[2,6,8,1,2]"},
    {"GATHER x i:int32:2,3 > y:fp32:* @0=2 @1=1", "[2,6,3,4]"},
    {"GATHER_ND x i:int32:5,2 > y:fp32:*", "[5,8,4]"},
    {"EMBEDDING_LOOKUP [0,1,0] x > y:fp32:*", "[3,6,8,4]"},
    {"ONE_HOT [0,1,0] (7) > y:fp32:* @0=-1", "[3,7]"},
    {"SHAPE x > s:int32:4; GATHER s [1,2] > g:int32:2; REDUCE_PROD g [0] > p:int32:;"
     "STRIDED_SLICE s [0] [1] [1] > n:int32: @4=1; PACK n p (-1) > t:int32:3; RESHAPE x t > "
     "y:fp32:*",
     "[2,48,4]"},
    {"SHAPE x > s:int32:4; SLICE s [1] [2] > g:int32:2; MUL g (2) > h:int32:2;"
     "CONCATENATION [3] h > t:int32:3; FILL t (0) > y:int32:*",
     "[3,12,16]"},
    {"SHAPE x > s:int32:4; UNSORTED_SEGMENT_PROD s [0,1,1,2] (3) > t:int32:3; RESHAPE x t > "
     "y:fp32:*",
     "[2,48,4]"},
    {"SHAPE x > s:int32:4; RESHAPE s [2,2] > m:int32:2,2;"
     "STRIDED_SLICE m [0,1] [2,2] [1,1] > t:int32:2 @4=2; FILL t (0) > y:int32:*",
     "[6,4]"},
    {"SHAPE x > s:int32:4; UNPACK s > n:int32: h:int32: w:int32: c:int32:;"
     "RANGE (1) w (2) > y:int32:*",
     "[4]"},
};

static json_t *inspect_resized(const char *statements)
{
    return inspect_model(tflite_model(formatted("input x:fp32:?,?,?,4; %s; output y;", statements)),
                         OPTIONS(.shapes = "2x6x8x4"));
}

TEST(shapes_follow_a_resized_input)
{
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        const char *shape = json_shown(inspect_resized(shapes[i].statements), "outputs.0.shape");
        if (strcmp(shape, shapes[i].shape) != 0)
            fail_msg("%s gives %s, not %s", shapes[i].statements, shape, shapes[i].shape);
    }
}

TEST(a_shape_that_cannot_follow_is_a_stated_guess)
{
    static const char *const cases[][2] = {
        {"RESHAPE x [1,4] > y:fp32:1,4", "shape_mismatch"},
        {"CONV_2D x w:fp32:2,1,1,3 > y:fp32:?,?,?,2 @1=1 @2=1", "shape_mismatch"},
        {"WHERE x > y:int32:?,4", "data_dependent_shape"},
        {"MATRIX_DIAG x > y:fp32:?,?,?,4,4", "unknown_shape"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        json_t *json = inspect_resized(cases[i][0]);
        assert_json(json, "warnings.0.code", cases[i][1]);
        assert_json(json, "outputs.0.shape", "null");
    }
}

#define FOUR(word) word " " word " " word " " word " "
/* 8 features, 6 cells, projected to 4. */
#define LSTM_WEIGHTS FOUR("w:fp32:6,8") FOUR("r:fp32:6,4") "- - - " FOUR("b:fp32:6") "p:fp32:4,6 - "
enum { LSTM_STEP = 24 * 8 + 24 * 4 + 4 * 6 };

static const struct {
    const char *input, *statement;
    int macs;
} products[] = {
    {"1,5,5,8", "CONV_2D x w:fp32:6,3,3,4 > y:fp32:1,5,5,6", 25 * 6 * 36},
    {"1,4,4,4,2", "CONV_3D x w:fp32:2,2,2,2,5 > y:fp32:1,3,3,3,5", 27 * 5 * 16},
    {"1,4,4,8", "TRANSPOSE_CONV [1,8,8,3] w:fp32:3,2,2,8 x > y:fp32:1,8,8,3", 16 * 96},
    {"1,4,4,8", "Convolution2DTransposeBias x w:fp32:3,2,2,8 b:fp32:3 > y:fp32:1,8,8,3", 16 * 96},
    {"3,5,8", "BATCH_MATMUL x w:fp32:7,8 > y:fp32:3,5,7 @1=1", 3 * 5 * 7 * 8},
    {"3,5,8", "STABLEHLO_DOT_GENERAL x w:fp32:8,3,2 > y:fp32:3,5,2 @1={1} @3={0}", 3 * 5 * 2 * 8},
    {"1,5,5,8", "STABLEHLO_CONVOLUTION x w:fp32:3,3,4,6 > y:fp32:1,5,5,6 @8=2 @9=3 @14=2",
     25 * 216},
    {"2,8", "RNN x w:fp32:6,8 r:fp32:6,6 b:fp32:6 h:fp32:2,6:variable > y:fp32:2,6", 2 * 84},
    {"2,8", "SVDF x w:fp32:6,8 t:fp32:6,10 - h:fp32:2,60:variable > y:fp32:2,3 @0=2", 2 * 108},
    {"2,5,8",
     "BIDIRECTIONAL_SEQUENCE_RNN x w:fp32:6,8 r:fp32:6,6 - v:fp32:6,8 s:fp32:6,6 > y:fp32:2,5,12",
     2 * 10 * 84},
    {"2,8", "LSTM x h:fp32:2,6 w:fp32:24,14 b:fp32:24 c:fp32:2,6 > y:fp32:2,6", 2 * 24 * 14},
    {"2,5,8", "UNIDIRECTIONAL_SEQUENCE_LSTM x " LSTM_WEIGHTS "> y:fp32:2,5,4", 10 * LSTM_STEP},
    {"2,5,8", "BIDIRECTIONAL_SEQUENCE_LSTM x " LSTM_WEIGHTS LSTM_WEIGHTS "> y:fp32:2,5,8",
     20 * LSTM_STEP},
};

static const char *product_model(size_t i)
{
    return formatted("input x:fp32:%s; %s; output y;", products[i].input, products[i].statement);
}

TEST(every_matmul_counts)
{
    for (size_t i = 0; i < LENGTH(products); i++) {
        json_t *json = inspect(product_model(i));
        if (json_number_at(json, "macs") != products[i].macs)
            fail_msg("%s has %s macs", products[i].statement, json_shown(json, "macs"));
        assert_json(json, "warnings", "[]");
    }
}

TEST(a_recurrence_runs_once_a_step)
{
    for (int time_major = 0; time_major <= 1; time_major++)
        assert_at(inspect(formatted("input x:fp32:2,5,8; UNIDIRECTIONAL_SEQUENCE_LSTM x %s > "
                                    "y:fp32:2,5,4 @3=%d; output y;",
                                    LSTM_WEIGHTS, time_major)),
                  "layers.1.repeats", time_major ? 2 : 5);
}

TEST(precision_and_weight_format_are_separate_facts)
{
    static const struct {
        const char *data, *before, *weights, *precision, *format, *dynamic;
        int bytes;
    } cases[] = {
        {"fp32", "", "w:fp32:4,8", "fp32", "fp32", "false", 128},
        {"fp32", "DEQUANTIZE h:fp16:4,8 > w:fp32:4,8;", "w", "fp32", "fp16", "false", 64},
        {"fp32", "DEQUANTIZE q:int8:4,8 > w:fp32:4,8;", "w", "fp32", "int8", "false", 32},
        {"fp32", "DENSIFY s:fp16:4,8:sparse > h:fp16:4,8; DEQUANTIZE h > w:fp32:4,8;", "w", "fp32",
         "fp16", "false", 64},
        {"fp32", "", "w:int8:4,8", "int8", "int8", "true", 32},
        {"fp32", "", "w:int4:4,8", "int8", "int4", "true", 16},
        {"int8", "", "w:int8:4,8", "int8", "int8", "false", 32},
        {"uint8", "", "w:uint8:4,8", "int8", "int8", "false", 32},
        {"int16", "", "w:int8:4,8", "fp32", "int8", "false", 32},
        {"fp16", "", "w:fp16:4,8:external", "fp16", "fp16", "false", 64},
    };
    FOR_EACH(it, cases, LENGTH(cases)) {
        json_t *json =
            inspect(formatted("input x:%s:1,8; %s FULLY_CONNECTED x %s > y:%s:1,4; output y;",
                              it->data, it->before, it->weights, it->data));
        assert_json(json, "precision", it->precision);
        assert_json(json, "weight_format", it->format);
        assert_json(json, "layers.0.op", "FULLY_CONNECTED");
        assert_json(json, "layers.0.dynamic_quantization", it->dynamic);
        assert_at(json, "layers.0.weight_bytes", it->bytes);
        assert_at(json, "weight_bytes", it->bytes);
        assert_at(json, "parameters", 32);
    }
}

TEST(a_buffer_counts_once)
{
    assert_at(inspect("input x:int8:1,4; FULLY_CONNECTED x w:int8:4,4 > a:int8:1,4;"
                      "FULLY_CONNECTED a v:int8:4,4:shared b:int32:4 > y:int8:1,4; output y;"),
              "parameters", 16 + 4);
}

TEST(buffers_may_lie_past_the_flatbuffer)
{
    const int64_t bytes = (int64_t)4 * 32768 * 32768;
    struct accel_model model = tflite_model("input x:fp32:1,32768; FULLY_CONNECTED x "
                                            "w:fp32:32768,32768:far > y:fp32:1,32768; output y;");
    struct accel_model file = {.path = write_bytes("large", model.data, model.bytes)};
    assert_int_equal(truncate(file.path, FAR_OFFSET + bytes), 0);
    assert_at(inspect_model(file, DEFAULTS), "weight_bytes", bytes);
    assert_int_equal(truncate(file.path, FAR_OFFSET + bytes - 1), 0);
    assert_refused(file, DEFAULTS, "truncated_file", "at byte 5368709120");
}

#define CHEAP "graph; input x:fp32:1,8; RELU x > y:fp32:1,8; output y;"
#define COSTLY "graph; input x:fp32:1,8; FULLY_CONNECTED x w:fp32:8,8 > y:fp32:1,8; output y;"

static const char *branching(const char *statement)
{
    return formatted("input x:fp32:1,8 c:bool:; %s; output y;" CHEAP COSTLY, statement);
}

TEST(a_branch_is_the_one_picked_or_else_the_costlier)
{
    json_t *json = inspect(branching("IF c x > y:fp32:1,8 @0=1 @1=2"));
    assert_exact(json, "[1,8]", 64);
    assert_json(json, "assumptions.0.code", "costlier_branch");
    assert_int_equal(json_array_size(json_at(json, "layers")), 1);
    assert_exact(inspect(branching("IF c x > y:fp32:1,8 @0=2 @1=1")), "[1,8]", 64);
    assert_exact(inspect(branching("IF (1) x > y:fp32:1,8 @0=1 @1=2")), "[1,8]", 0);
    assert_exact(inspect(branching("STABLEHLO_CASE (-1) x > y:fp32:1,8 @0=[1,1,2]")), "[1,8]", 64);
}

TEST(called_subgraphs_are_expanded)
{
    json_t *json =
        inspect(branching("STABLEHLO_COMPOSITE x > a:fp32:1,8 @1=2; CALL a > y:fp32:1,8 @0=2"));
    assert_exact(json, "[1,8]", 128);
    assert_at(json, "parameters", 64);
    assert_json(json, "layers.1.inputs", "[0]");
}

static const char *looping(const char *condition, const char *step)
{
    return formatted(
        "input x:fp32:1,8; WHILE (2) x w:fp32:8,8 > n:int32: y:fp32:1,8 v:fp32:8,8 @0=1 @1=2;"
        "output y; graph; input i:int32: x:fp32:1,8 w:fp32:8,8; LESS i (20) > below:bool:;"
        "MEAN x [0,1] > m:fp32:; LESS m (0) > wanted:bool:; LOGICAL_AND below wanted > both:bool:;"
        "output %s; graph; input i:int32: x:fp32:1,8 w:fp32:8,8; %s > j:int32:;"
        "FULLY_CONNECTED x w > y:fp32:1,8; output j y w;",
        condition, step);
}

TEST(a_loop_runs_as_often_as_its_counter_says)
{
    json_t *json = inspect(looping("below", "ADD i (3)"));
    assert_exact(json, "[1,8]", 6 * 64);
    assert_at(json, "parameters", 64);

    json = inspect(looping("both", "ADD i (3)"));
    assert_at(json, "macs", 6 * 64);
    assert_contains(json_shown(json, "assumptions"), "to its limit");
    assert_contains(json_shown(inspect(looping("wanted", "ADD i (3)")), "assumptions"), "once");
    assert_json(inspect(looping("below", "MUL i (2)")), "guessed", "true");

    /* A slice whose length is the counter has that of the middle trip. */
    json = inspect(
        looping("below", "PACK i > n:int32:1; SLICE t:fp32:20 [0] n > s:fp32:?; ADD i (3)"));
    assert_exact(json, "[1,8]", 6 * 64);
    assert_json(json, "layers.5.op", "SLICE");
    assert_at(json, "layers.5.output_elements", 11);
}

TEST(start_up_work_is_free_but_its_weights_count)
{
    json_t *json =
        inspect("input x:fp32:1,8; CALL_ONCE @0=1; VAR_HANDLE > h:resource:;"
                "READ_VARIABLE h > w:fp32:4,8; FULLY_CONNECTED x w > y:fp32:1,4; output y;"
                "graph; VAR_HANDLE > h:resource:; ASSIGN_VARIABLE h w:fp32:4,8;");
    assert_exact(json, "[1,4]", 32);
    assert_at(json, "parameters", 32);
    assert_json(json, "layers.0.op", "READ_VARIABLE");
}

TEST(the_signature_taken_is_an_assumption)
{
    const char *graphs = branching("RELU x > y:fp32:1,8");
    json_t *json = inspect(formatted("%s signature decode 2; signature prefill 1;", graphs));
    assert_at(json, "macs", 64);
    assert_json(json, "assumptions.0.code", "signature");
    assert_contains(json_shown(json, "assumptions"), "decode");
    assert_at(inspect(formatted("%s signature a 2; signature serving_default 1;", graphs)), "macs",
              0);
}

TEST(every_builtin_is_known_and_others_keep_their_names)
{
    enum { CUSTOM = 32, DELEGATE = 51, PLACEHOLDER = 127, CUSTOM_CALL = 173, LAST = 209 };
    int refused = 0;
    for (int code = 0; code <= LAST; code++) {
        struct accel_model model = tflite_model(
            formatted("input x:fp32:1,1,1,1; %d x x x > y:fp32:1,1,1,1; output y;", code));
        struct accel_workload *workload;
        if (accel_inspect(&model, NULL, &workload, NULL)) {
            refused++;
            continue;
        }
        char *text = accel_workload_format(workload, ACCEL_FORMAT_JSON, 0);
        assert_int_equal(strstr(text, "unknown_operator") != NULL,
                         code == CUSTOM || code == DELEGATE || code == PLACEHOLDER ||
                             code == CUSTOM_CALL);
        accel_free(text);
        accel_workload_free(workload);
    }
    assert_int_equal(refused, 7 + 1); /* those that need a subgraph, and CONV_3D its fifth axis */

    json_t *json = inspect("input x:fp32:1,8; FlexErf x scratch:uint8:9:empty > a:fp32:1,4;"
                           "900 a > y:fp32:1,2; output y;");
    assert_json(json, "layers.0.op", "FlexErf");
    assert_json(json, "layers.1.op", "BUILTIN_900");
    assert_json(json, "outputs.0.shape", "[1,2]");
    assert_json(json, "guessed", "true");
}

TEST(damage_has_a_place_and_limits_a_name)
{
    static const char *const cases[][3] = {
        {"RELU 77 > y:fp32:1,8", "damaged_file", "tensor 77, of 3"},
        {"ADD x w:fp32:8:short > y:fp32:1,8", "damaged_file", "needs 32 bytes"},
        {"ADD x w:fp32:8:empty > y:fp32:1,8", "damaged_file", "before anything produces it"},
        {"RELU x > y:fp32:-5", "damaged_file", "size -5"},
        {"RELU x > y:novel:8", "damaged_file", "type 99"},
        {"CONV_2D x > y:fp32:1,8", "damaged_file", "do not fit"},
        {"CALL x > y:fp32:1,8 @0=9", "damaged_file", "subgraph 9"},
        {"CALL x x > y:fp32:1,8 @0=1", "damaged_file", "passes 2"},
        {"CALL x > y:fp32:1,8 z:fp32:1 @0=1", "damaged_file", "needs 2 results"},
        {"CALL x c > y:fp32:1,8 @0=0", "too_large", "graphs inside each other"},
        {"RELU x > y:fp32:1,1,1,1,1,1,1,1,1,1,1", "too_large", "axes"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct accel_model model = tflite_model(branching(cases[i][0]));
        assert_refused(model, DEFAULTS, cases[i][1], cases[i][2]);
        assert_refused(model, DEFAULTS, cases[i][1], *cases[i][1] == 'd' ? "at byte" : "limit");
    }
    struct accel_model model = tflite_model(network);
    struct outcome cut = shell("accel-probe inspect %s", write_bytes("cut", model.data, 900));
    assert_int_equal(cut.status, 3);
    assert_contains(cut.err, "truncated");
}

TEST(calls_that_multiply_meet_a_limit)
{
    const char *text = "input x:fp32:1; CALL @0=1; output x;";
    for (int next = 2; next < 30; next++)
        text = formatted("%s graph; CALL @0=%d; CALL @0=%d;", text, next, next);
    assert_refused(tflite_model(formatted("%s graph;", text)), DEFAULTS, "too_large", "operators");
}

/* From a copy of the exact size, so that a sanitizer sees any read past the end. */
static void mutate(const char *text, int rounds)
{
    struct accel_model whole = tflite_model(text);
    for (int round = 0; round < rounds; round++) {
        size_t bytes = round % 8 ? whole.bytes : 1 + random_below(whole.bytes);
        uint8_t *data = memcpy(malloc(bytes), whole.data, bytes);
        for (uint32_t changes = 1 + random_below(4); changes; changes--) {
            size_t at = random_below(bytes);
            while (!data[at] && random_below(16)) /* most of the file is padding */
                at = random_below(bytes);
            at += random_below(8) ? 0 : 3; /* a number's highest byte */
            data[at % bytes] = random_below(round % 2 ? 8 : 256);
        }
        struct accel_workload *workload;
        struct accel_error error;
        int status = accel_inspect(&(struct accel_model){.data = data, .bytes = bytes}, NULL,
                                   &workload, &error);
        if (status && status != ACCEL_ERROR_INPUT)
            fail_msg("%s", error.message);
        if (!status) {
            char *json = accel_workload_format(workload, ACCEL_FORMAT_JSON, 0);
            assert_non_null(json);
            accel_free(json);
        }
        accel_workload_free(workload);
        free(data);
    }
}

TEST(mutated_files_are_read_or_refused)
{
    enum { ROUNDS = 200 };
    mutate(network, 10 * ROUNDS);
    mutate(looping("both", "ADD i (3)"), 10 * ROUNDS);
    mutate(branching("IF c x > y:fp32:1,8 @0=1 @1=2"), 10 * ROUNDS);
    for (size_t i = 0; i < LENGTH(products); i++)
        mutate(product_model(i), ROUNDS);
    for (size_t i = 0; i < LENGTH(shapes); i++)
        mutate(formatted("input x:fp32:?,?,?,4; %s; output y;", shapes[i].statements), ROUNDS);
}

TEST(a_matmul_after_an_unknown_operator_is_a_guess_and_no_damage)
{
    json_t *json = inspect_model(
        tflite_model("input x:fp32:1,8; Sparkle x > w:fp32:*; CONV_2D x w - > y:fp32:*; output y"),
        DEFAULTS);
    assert_json(json, "warnings.0.code", "unknown_operator");
    assert_json(json, "outputs.0.shape", "null");
}

RUN_TESTS(T(a_network_has_its_layers_and_totals), T(public_models_have_their_known_counts),
          T(options_set_dynamic_dimensions_or_are_refused), T(shapes_follow_a_resized_input),
          T(a_shape_that_cannot_follow_is_a_stated_guess), T(every_matmul_counts),
          T(a_recurrence_runs_once_a_step), T(precision_and_weight_format_are_separate_facts),
          T(a_buffer_counts_once), T(buffers_may_lie_past_the_flatbuffer),
          T(a_branch_is_the_one_picked_or_else_the_costlier), T(called_subgraphs_are_expanded),
          T(a_loop_runs_as_often_as_its_counter_says),
          T(start_up_work_is_free_but_its_weights_count), T(the_signature_taken_is_an_assumption),
          T(every_builtin_is_known_and_others_keep_their_names),
          T(damage_has_a_place_and_limits_a_name), T(calls_that_multiply_meet_a_limit),
          T(mutated_files_are_read_or_refused),
          T(a_matmul_after_an_unknown_operator_is_a_guess_and_no_damage))
