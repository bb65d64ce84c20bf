/* Models in, workloads out. Single operators are checked in test_onnx_nodes.c. */
#include "tests/support/onnx_text.h"
#include "tests/support/workloads.h"

#include <sys/stat.h>

static json_t *inspect(const char *text)
{
    return inspect_model(onnx_model(text), DEFAULTS);
}

static void assert_exact(json_t *json, const char *shape, double macs)
{
    assert_json(json, "warnings", "[]");
    assert_json(json, "outputs.0.shape", shape);
    assert_number(json_number_at(json, "macs"), macs);
}

TEST(a_network_has_its_totals)
{
    json_t *json = inspect(small_network);
    assert_exact(json, "[1,10]", 56 * 56 * 64 * 9 * (32 + 64) + 640);
    assert_number(json_number_at(json, "parameters"), 64 * 9 * (32 + 64) + 640);
    assert_number(json_number_at(json, "weight_bytes"), 4 * (64 * 9 * (32 + 64) + 640));
    assert_number(json_number_at(json, "activation_bytes"), 4 * 56 * 56 * (32 + 2 * 64));
    assert_json(json, "assumptions.0.code", "default_batch");
    assert_json(json, "layers.2.inputs", "[1]");
}

TEST(public_models_have_their_known_counts)
{
    char *rest, *table = read_file(shared("models/expected.csv"), NULL);
    int checked = 0;
    for (char *row = strtok_r(table, "\r\n", &rest); row; row = strtok_r(NULL, "\r\n", &rest)) {
        char *cells, *name = strtok_r(row, ",", &cells), *macs = strtok_r(NULL, ",", &cells);
        if (!strstr(name, ".onnx"))
            continue;
        for (char *times; (times = strchr(cells, 'x'));)
            *times = ',';
        struct accel_model model = {.path = shared(formatted("models/%s", name))};
        assert_exact(inspect_model(model, DEFAULTS), formatted("[%s]", cells), strtod(macs, NULL));
        checked++;
    }
    assert_true(checked >= 7);
}

TEST(built_in_workloads_match_their_publications)
{
    assert_exact(inspect_model((struct accel_model){.path = "@resnet50"}, DEFAULTS), "[1,1000]",
                 4089184256);
    assert_exact(inspect_model((struct accel_model){.path = "@mobilenet-v2"}, OPTIONS(.batch = 2)),
                 "[2,1000]", 2 * 300774272.0);
    json_t *bert = inspect_model((struct accel_model){.path = "@bert-base"},
                                 OPTIONS(.dims = "sequence_length=64"));
    assert_exact(bert, "[1,64,768]", 12 * 64 * 768 * (12 * 768 + 2 * 64.0));
    assert_number(json_number_at(bert, "parameters"), 108891648);
    assert_refused((struct accel_model){.path = "@resnet5"}, DEFAULTS, "usage",
                   "did you mean '@resnet50'");
}

static const char two_inputs[] =
    "input ids int64 batch_size,sequence_length; input image fp32 ?,3,?,?;"
    "input mask int64 batch_size,past_length+sequence_length;"
    "input past fp32 batch_size,past_length,8; output ids;";

TEST(dynamic_dimensions_get_stated_defaults)
{
    json_t *json = inspect(two_inputs);
    assert_json(json, "inputs.0.shape", "[1,128]");
    assert_json(json, "inputs.1.shape", "[1,3,224,224]");
    assert_json(json, "inputs.2.shape", "[1,128]");
    assert_contains(json_shown(json, "assumptions"), "sequence_length 128");
    assert_contains(json_shown(json, "assumptions"), "axis 3 of image is 224");
}

TEST(options_set_dynamic_dimensions_everywhere)
{
    json_t *json =
        inspect_model(onnx_model(two_inputs), OPTIONS(.batch = 4, .dims = "past_length = 10",
                                                      .shapes = "ids=4x7, image=4X3x32x 48"));
    assert_json(json, "inputs.1.shape", "[4,3,32,48]");
    assert_json(json, "inputs.2.shape", "[4,17]");
    assert_json(json, "assumptions", "[]");
    assert_json(inspect_model(onnx_model(small_network), OPTIONS(.shapes = "3x32x56x56")),
                "outputs.0.shape", "[3,10]");
}

TEST(axes_are_named_as_their_exporters_name_them)
{
    json_t *json = inspect_model(
        onnx_model(
            "input ids int64 1,sequence_length; input past fp32 1,past_length,8;"
            "input mask int64 1,past_length+1; input other int64 1,past_length+2; output ids;"),
        OPTIONS(.dims = "past_length=10,sequence_length=7"));
    assert_json(json, "inputs.2.shape", "[1,17]");
    assert_json(json, "inputs.3.shape", "[1,12]");
    assert_json(inspect_model(onnx_model("input x fp32 None,None,-1,-1; output x;"),
                              OPTIONS(.shapes = "2x3x4x5")),
                "outputs.0.shape", "[2,3,4,5]");
    assert_refused(onnx_model("input x fp32 -; output x;"), OPTIONS(.batch = 2), "usage",
                   "no batch axis");
}

TEST(wrong_shape_options_are_explained)
{
    static const struct {
        const char *shapes, *dims, *message;
    } cases[] = {
        {"imgae=1x3x8x8", NULL, "did you mean 'image'"},
        {"image=1x3x8", NULL, "has 4 axes, not 3"},
        {"image=1x4x8x8", NULL, "fixed at 3"},
        {"image=1x3x8x", NULL, "is no shape"},
        {"1x128", NULL, "needs a name"},
        {NULL, "sequence_lenght=4", "did you mean 'sequence_length'"},
        {NULL, "batch_size=-1", "is no axis size"},
        {"ids=1x5", "sequence_length=6", "both 6 and 5"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_refused(onnx_model(two_inputs),
                       OPTIONS(.shapes = cases[i].shapes, .dims = cases[i].dims), "usage",
                       cases[i].message);
}

TEST(a_fixed_batch_is_scaled_with_a_warning)
{
    json_t *json =
        inspect_model(onnx_model("input x fp32 1,2,4; const s int64 2 1,8; weight w fp32 8,3;"
                                 "f = Reshape x s; y = MatMul f w; output y;"),
                      OPTIONS(.batch = 5));
    assert_json(json, "outputs.0.shape", "[5,3]");
    assert_json(json, "macs", "120");
    assert_json(json, "warnings.0.code", "fixed_batch");
}

TEST(shapes_are_computed_inside_the_graph)
{
    json_t *json = inspect_model(
        onnx_model(
            "input x fp32 n,6,10; const zero int64 - 0; const first int64 1 0; const one int64 1 1;"
            "const two int64 1 2; const last int64 1 -1; const half fp32 - 0.5;"
            "s = Shape x; n = Gather s zero; n1 = Unsqueeze n first; c = Slice s one two;"
            "cf = Cast c to=1; h = Mul cf half; hi = Cast h to=7; t = Concat n1 hi last axis=0;"
            "same = Equal t last; ones = Div t t; fixed = Where same ones t;"
            "r = Reshape x t; m = ReduceMean r last; y = Expand m fixed; output r; output y;"),
        OPTIONS(.batch = 4));
    assert_exact(json, "[4,3,20]", 0);
    assert_json(json, "outputs.1.shape", "[4,3,1]");
    assert_int_equal(json_array_size(json_at(json, "layers")), 3); /* the arithmetic is folded */
}

TEST(old_opsets_keep_operands_in_attributes)
{
    assert_exact(
        inspect("opset 7; input x fp32 1,4,8,8; input w fp32 2,4,1,1; weight w fp32 2,4,1,1;"
                "c = Conv x w; u = Upsample c scales=1.0,1.0,2.0,2.0;"
                "s = Slice u starts=0 ends=5 axes=2; p = Pad s pads=0,0,0,1,0,0,0,1;"
                "y = Squeeze p axes=0; output y;"),
        "[2,5,18]", 512);
}

TEST(absent_external_data_is_not_missed)
{
    json_t *json =
        inspect("input x fp32 1,50000; external w fp32 50000,50000; y = MatMul x w; output y;");
    assert_exact(json, "[1,50000]", 2.5e9);
    assert_number(json_number_at(json, "weight_bytes"), 1e10);
}

TEST(shared_weights_count_once_and_nodes_may_be_out_of_order)
{
    json_t *json = inspect("input x fp32 1,8; weight w fp32 8,8; y = MatMul h t; t = Transpose w; "
                           "h = MatMul x w; output y;");
    assert_exact(json, "[1,8]", 128);
    assert_json(json, "parameters", "64");
}

#define BRANCHES                                                                                   \
    "input x fp32 1,8; weight w fp32 8,8; y = If c then_branch={ a = MatMul x w; output a; } "     \
    "else_branch={ a = MatMul x w; b = MatMul a w; output b; }; output y;"

TEST(an_if_takes_the_known_branch_or_the_costlier)
{
    assert_exact(inspect("const c bool - 1;" BRANCHES), "[1,8]", 64);
    json_t *json = inspect("input c bool -;" BRANCHES);
    assert_exact(json, "[1,8]", 128);
    assert_json(json, "assumptions.0.code", "costlier_branch");
    assert_int_equal(json_array_size(json_at(json, "layers")), 2);
}

#define LOOP(limit, next)                                                                          \
    "input x fp32 1,8; weight w fp32 8,8; const yes bool - 1; y,all = Loop " limit                 \
    " yes x body={ "                                                                               \
    "input i; input go; input h; n = MatMul h w; " next "; output on; output n; output n; };"      \
    "output all; output y;"

TEST(a_loop_multiplies_its_body)
{
    assert_exact(inspect("const n5 int64 - 5;" LOOP("n5", "on = Identity go")), "[5,1,8]", 5 * 64);
    json_t *json = inspect(LOOP("_", "m = ReduceMax n keepdims=0; on = Cast m to=9"));
    assert_exact(json, "null", 64);
    assert_json(json, "outputs.1.shape", "[1,8]");
    assert_json(json, "assumptions.0.code", "loop_trips");
}

TEST(functions_are_expanded_with_their_attributes)
{
    assert_exact(inspect("input x fp32 1,4,8,8; weight w fp32 4,4,1,1;"
                         "function my:Down a,b c { c = Conv a b strides=@step; };"
                         "function my:Twice a,b c { h = my:Down a b step=@by; c = my:Down h b; };"
                         "y = my:Twice x w by=2,2; output y;"),
                 "[1,4,4,4]", 2 * 16 * 16);
}

#define SCALES "const s fp32 - 0.5; const z uint8 - 0; input x fp32 4,8; weight w int8 8,16;"

TEST(every_quantized_form_is_an_int8_matmul)
{
    static const struct {
        const char *text, *dynamic;
    } forms[] = {
        {SCALES "q = QuantizeLinear x s z; d = DequantizeLinear q s z; f = DequantizeLinear w s; y "
                "= MatMul d f; output y;",
         "false"},
        {SCALES "q = QuantizeLinear x s z; y = QLinearMatMul q s z w s z s z; output y;", "false"},
        {SCALES "q = QuantizeLinear x s z; y = com.microsoft:QGemm q s z w s z; output y;",
         "false"},
        {SCALES "q,qs,qz = DynamicQuantizeLinear x; y = MatMulInteger q w qz; output y;", "true"},
        {SCALES "y = com.microsoft:DynamicQuantizeMatMul x w s z; output y;", "true"},
    };
    for (size_t i = 0; i < LENGTH(forms); i++) {
        json_t *json = inspect(forms[i].text);
        assert_exact(json, "[4,16]", 512);
        assert_json(json, "precision", "int8");
        assert_json(json, "weight_format", "int8");
        assert_json(json, "parameters", "128");
        assert_json(json, "layers.0.weight_bytes", "128");
        assert_json(json, "layers.0.dynamic_quantization", forms[i].dynamic);
    }
}

TEST(weight_format_and_precision_are_separate_facts)
{
    json_t *json = inspect(SCALES "f = DequantizeLinear w s; y = MatMul x f; output y;");
    assert_json(json, "precision", "fp32");
    assert_json(json, "weight_format", "int8");
    json = inspect("input x fp32 4,64; weight w uint8 16,2,16; weight s fp32 32;"
                   "y = com.microsoft:MatMulNBits x w s K=64 N=16 bits=4 block_size=32; output y;");
    assert_exact(json, "[4,16]", 4096);
    assert_json(json, "weight_format", "int4");
    assert_json(json, "parameters", "1024");
    assert_json(inspect("input x fp32 4,8; weight w fp16 8,8; h = Cast x to=10; m = MatMul h w; y "
                        "= Cast m to=1; output y;"),
                "precision", "fp16");
}

TEST(fused_attention_counts_its_matmuls)
{
    const double scores = 2 * 4 * 10 * 10 * 8;
    assert_exact(
        inspect(
            "input ids int32 1,10; weight e fp32 100,32; weight p fp32 20,32; weight w fp32 32,96;"
            "x,m = com.microsoft:EmbedLayerNormalization ids _ e p; a = com.microsoft:Attention x "
            "w num_heads=4;"
            "n = com.microsoft:SkipLayerNormalization a x; y = com.microsoft:BiasGelu n; output "
            "y;"),
        "[1,10,32]", 10 * 32 * 96 + scores);
    assert_exact(inspect("input q fp32 1,10,32; y = com.microsoft:MultiHeadAttention q q q "
                         "num_heads=4; output y;"),
                 "[1,10,32]", scores);
    assert_exact(inspect("input q fp32 1,10,32; input k fp32 1,10,16; input p fp32 1,2,10,8;"
                         "y,kk = com.microsoft:GroupQueryAttention q k k p p num_heads=4 "
                         "kv_num_heads=2; output kk;"),
                 "[1,2,20,8]", 2 * scores);
    assert_exact(inspect("opset 23; input q fp32 1,4,10,8; y = Attention q q q; output y;"),
                 "[1,4,10,8]", scores);
}

TEST(quantized_attention_has_only_its_projection_in_int8)
{
    json_t *json =
        inspect("input x uint8 1,10,32; weight w int8 32,96; weight b fp32 96; const s fp32 - 0.5;"
                "y = com.microsoft:QAttention x w b s s num_heads=4; output y;");
    assert_exact(json, "[1,10,32]", 10 * 32 * (96 + 2 * 10));
    assert_json(json, "layers.0.precision", "int8");
    assert_json(json, "layers.1.precision", "fp32");
}

TEST(other_matmuls_count_as_pytorch_does)
{
    assert_exact(inspect("input x fp32 1,4,5,5; weight w fp32 4,6,2,2; y = ConvTranspose x w "
                         "strides=2,2; output y;"),
                 "[1,6,10,10]", 25 * 4 * 6 * 4);
    assert_exact(inspect("input a fp32 2,3,4; input b fp32 2,4,5; y = Einsum a b "
                         "equation=bij,bjk->bik; output y;"),
                 "[2,3,5]", 120);
    /* Operands are contracted a pair at a time, and a label of only one is summed first. */
    assert_exact(inspect("input a fp32 2,3; weight b fp32 3,4; weight c fp32 4,5; y = Einsum a b c "
                         "equation=ij,jk,kl->il; output y;"),
                 "[2,5]", 2 * 3 * 4 + 2 * 4 * 5);
    assert_exact(inspect("input a fp32 2,3; weight b fp32 3,4; y = Einsum a b equation=ij,jk->k;"
                         "output y;"),
                 "[4]", 3 * 4);
    assert_exact(inspect("input x fp32 7,1,3; weight w fp32 1,20,3; weight r fp32 1,20,5; y = LSTM "
                         "x w r; output y;"),
                 "[7,1,1,5]", 7 * 20 * 8);
}

TEST(an_unknown_operator_costs_a_warning_and_not_the_answer)
{
    json_t *json = inspect(
        "input x fp32 1,8; weight w fp32 8,2; h = acme:Sparkle x; y = MatMul h w; output y;");
    assert_json(json, "macs", "16");
    assert_json(json, "outputs.0.shape", "null");
    assert_contains(json_shown(json, "warnings.0.message"),
                    "unknown operator acme.Sparkle: guessed");
    json = inspect("input x fp32 1,8; weight w fp32 4,2; h = acme:Conv x; hint h fp32 3,4; y = "
                   "MatMul h w; output y;");
    assert_json(json, "outputs.0.shape", "[3,2]");

    /* Converters add a hint for every tensor, which must not lose the guessed sizes. */
    const char *text = "input x fp32 9; weight w fp32 9,4; n = NonZero x; s = Shape n; %s"
                       "z = ConstantOfShape s; y = MatMul z w; output y;";
    assert_json(inspect(formatted(text, "")), "macs", "36");
    assert_json(inspect(formatted(text, "hint s int64 2;")), "macs", "36");
}

TEST(sizes_that_cannot_be_known_are_not_claimed)
{
    json_t *json = inspect("input x fp32 9; y = NonZero x; output y;");
    assert_json(json, "outputs.0.shape", "null");
    assert_json(json, "warnings.0.code", "data_dependent_shape");
    json = inspect("input x fp32 1,seq,8; weight p fp32 1,50,8; y = Add x p; output y;");
    assert_json(json, "outputs.0.shape", "null");
    assert_json(json, "warnings.0.code", "shape_mismatch");
}

TEST(files_that_are_no_model_say_what_they_are)
{
    static const struct {
        const char *content, *code, *message;
    } files[] = {
        {"", "empty_file", "is empty"},
        {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "lfs_pointer",
         "git lfs pull"},
        {"\n<!doctype html>", "unsupported_format", "a web page"},
        {"{\"type\": 1}", "unsupported_format", "JSON"},
        {"PK\3\4\1", "truncated_file", "a zip archive"},
        {"\x99\1\2\3", "unsupported_format", "no format"},
        {"\x08\x08\x3A\x02\x0F\x01", "damaged_file", "at byte 5"},
        {"\x08\x08\x28\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\1", "damaged_file",
         "an endless number"},
    };
    for (size_t i = 0; i < LENGTH(files); i++)
        assert_refused((struct accel_model){.path = write_text("m.onnx", files[i].content)},
                       DEFAULTS, files[i].code, files[i].message);
    assert_refused(onnx_model("external w fp32 2000000000000;"), DEFAULTS, "damaged_file",
                   "an impossible size");
    assert_refused((struct accel_model){.path = "/no/such.onnx"}, DEFAULTS, "missing_file",
                   "/no/such.onnx");
    assert_int_equal(mkfifo(scratch("pipe"), 0600), 0);
    assert_refused((struct accel_model){.path = scratch("pipe")}, DEFAULTS, "unreadable_file",
                   "pipe");
}

TEST(a_folder_stands_for_the_model_in_it)
{
    write_text("hub/README", "");
    assert_refused((struct accel_model){.path = scratch("hub")}, DEFAULTS, "missing_file",
                   "a folder");
    const char *path = onnx_file("hub/voice.onnx", small_network);
    assert_json(inspect_model((struct accel_model){.path = scratch("hub")}, DEFAULTS), "name",
                path);
    onnx_file("hub/other.onnx", small_network);
    assert_refused(AT_PATH(scratch("hub")), DEFAULTS, "missing_file", "several models");
    path = onnx_file("hub/onnx/model.onnx", small_network);
    assert_json(inspect_model((struct accel_model){.path = scratch("hub/")}, DEFAULTS), "name",
                path);
}

TEST(a_file_cut_anywhere_is_called_truncated)
{
    struct accel_model model = onnx_model("const c bool - 1;" BRANCHES);
    while (--model.bytes)
        assert_refused(model, DEFAULTS, "truncated_file", "truncated");
}

TEST(work_beyond_counting_is_refused)
{
    assert_refused(onnx_model("input x fp32 100000000000,100000000000; y = MatMul x x; output y;"),
                   DEFAULTS, "too_large", "1e30");
}

TEST(endless_graphs_are_refused)
{
    assert_refused(
        onnx_model("input x fp32 1; function my:F a b { b = my:F a; }; y = my:F x; output y;"),
        DEFAULTS, "too_large", "nested");
    assert_refused(onnx_model("input x fp32 1; a = Add x b; b = Relu a; output b;"), DEFAULTS,
                   "damaged_file", "before anything produces it");
    const char *doubling =
        "input x fp32 1; function my:F0 a b { b = Relu a; }; y = my:F40 x; output y;";
    for (int i = 1; i <= 40; i++)
        doubling = formatted("%s function my:F%d a b { h = my:F%d a; b = my:F%d h; };", doubling, i,
                             i - 1, i - 1);
    assert_refused(onnx_model(doubling), DEFAULTS, "too_large", "limit");
}

TEST(the_first_weights_fix_a_dynamic_dimension_of_channels)
{
    assert_exact(inspect("input x fp32 N,C,H,W; weight w fp32 2,1,1,1; y = Conv x w; output y;"),
                 "[1,2,224,224]", 2 * 224 * 224);
    json_t *json = inspect("input x fp32 ?,?,?,?; weight w fp32 2,5,1,1; t = Transpose x "
                           "perm=0,3,1,2; y = Conv t w; output y;");
    assert_json(json, "inputs.0.shape", "[1,224,224,5]");
    assert_exact(inspect("input x fp32 b,t,f; weight w fp32 80,2; y = MatMul x w; output y;"),
                 "[1,128,2]", 128 * 160);
}

TEST(a_long_chain_in_reverse_is_read)
{
    const char *text = "input v0 fp32 7; output v300;";
    for (int i = 300; i > 0; i--)
        text = formatted("%s v%d = Relu v%d;", text, i, i - 1);
    assert_exact(inspect(text), "[7]", 0);
}

TEST(weights_that_the_graph_makes_have_their_own_size)
{
    json_t *json = inspect(
        "input x fp32 1,8; const s int64 2 8,4; w = ConstantOfShape s; y = MatMul x w; output y;");
    assert_json(json, "parameters", "32");
    assert_json(json, "layers.0.weight_bytes", "128");
}

RUN_TESTS(T(a_network_has_its_totals), T(public_models_have_their_known_counts),
          T(built_in_workloads_match_their_publications), T(dynamic_dimensions_get_stated_defaults),
          T(options_set_dynamic_dimensions_everywhere),
          T(axes_are_named_as_their_exporters_name_them), T(wrong_shape_options_are_explained),
          T(a_fixed_batch_is_scaled_with_a_warning), T(shapes_are_computed_inside_the_graph),
          T(old_opsets_keep_operands_in_attributes), T(absent_external_data_is_not_missed),
          T(shared_weights_count_once_and_nodes_may_be_out_of_order),
          T(an_if_takes_the_known_branch_or_the_costlier), T(a_loop_multiplies_its_body),
          T(functions_are_expanded_with_their_attributes),
          T(every_quantized_form_is_an_int8_matmul),
          T(weight_format_and_precision_are_separate_facts), T(fused_attention_counts_its_matmuls),
          T(quantized_attention_has_only_its_projection_in_int8),
          T(other_matmuls_count_as_pytorch_does),
          T(an_unknown_operator_costs_a_warning_and_not_the_answer),
          T(sizes_that_cannot_be_known_are_not_claimed),
          T(files_that_are_no_model_say_what_they_are), T(a_folder_stands_for_the_model_in_it),
          T(a_file_cut_anywhere_is_called_truncated), T(work_beyond_counting_is_refused),
          T(endless_graphs_are_refused), T(the_first_weights_fix_a_dynamic_dimension_of_channels),
          T(a_long_chain_in_reverse_is_read), T(weights_that_the_graph_makes_have_their_own_size))
