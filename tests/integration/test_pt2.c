/* Exported programs in, workloads out. Real exports are checked in tests/real/test_pt2.py. */
#include "model/pt2/expression.h"
#include "model/zip.h"
#include "tests/support/json_text.h"
#include "tests/support/pt2_text.h"
#include "tests/support/workloads.h"

static json_t *inspect(const char *text)
{
    return inspect_model(pt2_model(text), DEFAULTS);
}

static void assert_exact(json_t *json, double macs)
{
    assert_json(json, "warnings", "[]");
    assert_number(json_number_at(json, "macs"), macs);
}

/* For what the short text cannot say: replaces the first such part of a graph's JSON. */
static char *edited(const char *json, const char *part, const char *replacement)
{
    const char *at = strstr(json, double_quoted(part));
    assert_non_null(at);
    return formatted("%.*s%s%s", (int)(at - json), json, double_quoted(replacement),
                     at + strlen(part));
}

static json_t *inspect_json(const char *json, struct accel_options options)
{
    return inspect_model(PT2_ARCHIVE({"m/models/model.json", json}), options);
}

/* One field of every layer, side by side. */
static const char *column(json_t *json, const char *field)
{
    const char *text = "";
    for (size_t i = 0; i < json_array_size(json_at(json, "layers")); i++)
        text = formatted("%s%s%s", text, i ? " " : "",
                         json_shown(json, formatted("layers.%zu.%s", i, field)));
    return text;
}

static const char network[] =
    "parameter w f32 8,3,3,3\nparameter d f32 8,1,3,3\nbuffer mean f32 8\n"
    "parameter head f32 5,8\n"
    "input x f32 Symbol('s7';positive=True)@2,3,s9@34,10\nrange s9 8 100\n"
    "a f32 s7@2,8,s9-2@32,8 = aten.conv2d x w\n"
    "b f32 s7@2,8,s9-2@32,8 = aten.batch_norm a mean\n"
    "c f32 s7@2,8,s9-2@32,8 = aten.relu_ b\n"
    "e f32 s7@2,8,s9-2@32,8 = aten.conv2d c d groups=8\n"
    "f f32 s7@2,8,1,1 = aten.adaptive_avg_pool2d e\n"
    "g f32 s7@2,8 = aten.flatten f\n"
    "y f32 s7@2,5 = aten.linear g head\noutput y";

static double network_macs(double batch, double height)
{
    return batch * ((height - 2) * 8 * 8 * (27 + 9) + 40);
}

TEST(a_network_has_its_totals)
{
    json_t *json = inspect(network);
    assert_exact(json, network_macs(2, 34));
    assert_json(json, "format", "pt2");
    assert_number(json_number_at(json, "parameters"), 8 * 36 + 40);
    assert_number(json_number_at(json, "weight_bytes"), 4 * (8 * 36 + 40 + 8));
    assert_json(json, "layers.0.op", "aten.conv2d");
    assert_json(json, "layers.3.kind", "depthwise");
    assert_number(json_number_at(json, "layers.4.k"), 32 * 8);
    assert_string_equal(column(json, "inputs"), "[] [0] [1] [2] [3] [4] [5]");
}

TEST(dynamic_dimensions_take_the_options_or_the_example)
{
    json_t *json = inspect(network);
    assert_contains(json_shown(json, "assumptions.0"), "batch 2, as in the example");
    assert_contains(json_shown(json, "assumptions.1"), "s9, axis 2 of x, is 34");
    json = inspect_model(pt2_model(network), OPTIONS(.batch = 1, .dims = "s9=50"));
    assert_exact(json, network_macs(1, 50));
    assert_json(json, "assumptions", "[]");
    json = inspect_model(pt2_model(network), OPTIONS(.shapes = "7x3x12x10"));
    assert_exact(json, network_macs(7, 12));
    assert_json(json, "outputs.0.shape", "[7,5]");
    json = inspect_model(pt2_model(network), OPTIONS(.dims = "s9=101"));
    assert_json(json, "warnings.0.code", "outside_exported_range");
    json = inspect_model(pt2_model(network), OPTIONS(.dims = "s9=1"));
    assert_json(json, "warnings.1.code", "shape_mismatch");
    assert_refused(pt2_model(network), OPTIONS(.dims = "s8=4"), "usage", "s8");
}

TEST(a_derived_axis_sets_its_symbol)
{
    const char *text = "input x f32 1,8*s0+1@33\ny f32 1,s0@4 = aten.slice x\noutput y";
    assert_json(inspect(text), "outputs.0.shape", "[1,4]");
    assert_json(inspect_model(pt2_model(text), OPTIONS(.shapes = "1x81")), "outputs.0.shape",
                "[1,10]");
    assert_refused(pt2_model(text), OPTIONS(.shapes = "1x80"), "usage", "81 does");
}

TEST(an_integer_input_is_as_in_the_example)
{
    const char *text = edited(
        pt2_json("input x f32 1,4\ny f32 3*s8@15,4 = aten.repeat x\noutput y"), "'nodes'",
        "'sym_int_values': {'twice': {'as_expr': {'expr_str': '2*s8', 'hint': {'as_int': 10}}}, "
        "'n': {'as_expr': {'expr_str': 's8', 'hint': {'as_int': 5}}}}, 'nodes'");
    json_t *json = inspect_json(text, DEFAULTS);
    assert_exact(json, 0);
    assert_json(json, "outputs.0.shape", "[15,4]");
    assert_json(json, "assumptions.0.message", "n is 5, as in the example");
}

TEST(expressions_read_in_both_spellings)
{
    static const struct {
        const char *text;
        double value;
    } cases[] = {
        {"FloorDiv(Add(Integer(8), Mul(Integer(-1), Integer(15))), Integer(2))", -4},
        {"TruncToInt(Mul(Float('1.5', precision=53), ToFloat(Integer(7))))", 10},
        {"Max(Integer(1), PythonMod(Integer(-7), Integer(5)), Rational(1, 2))", 3},
        {"CeilToInt(Float('2.5e-1', precision=53))", 1},
        {"13*(((64 - 3)//4)) - 26 - 1", 168},
        {"-2**2 + floor(7/2)*2**3", 20},
        {"StrictGreaterThan(Integer(4), Integer(4))", 0},
        {"Not(3 >= 4)", 1},
        {"Not(False)", 1},
        {"true", 1},
    };
    const struct names none = {0};
    FOR_EACH(row, cases, LENGTH(cases))
        assert_number(expression_evaluate(row->text, &none).value, row->value);
    assert_true(isnan(expression_evaluate("Unheard(1)", &none).value));
    assert_true(expression_evaluate("Add(1", &none).malformed);
    assert_true(expression_evaluate("Float('1.5'", &none).malformed);
    assert_true(
        expression_evaluate(memset(formatted("%100000s", ""), '(', 100000), &none).malformed);
}

TEST(matmuls_have_their_sizes)
{
    static const struct {
        const char *a, *b, *result, *call;
        double macs;
    } cases[] = {
        {"2,1,3,4", "5,4,6", "2,5,3,6", "matmul a b", 10 * 3 * 4 * 6},
        {"3,4", "4", "3", "mv a b", 12},
        {"3,4", "4,4", "3,4", "addmm a a b", 48},
        {"2,3,4", "3,4,5", "2,5", "tensordot a b", 120},
        {"1,4,5", "4,3,2", "1,6,10", "convolution a b transposed=true groups=2", 5 * 4 * 6},
        {"2,3,4", "5,4", "2,3,5", "einsum equation='...d,kd->...k [a,b]", 120},
        {"3,4", "4,4", "3,4", "einsum equation='ij,jk,kl [a,b,b]", 96},
        {"3,4", "3,4", "3,4", "einsum equation='ij,ij->ij [a,b]", 0},
        {"3,4", "5,4,4", "3,5", "bilinear a a b", 3 * 5 * 20},
        {"3,4", "4,4", "3,4", "rnn_tanh_cell a a w_ih=b w_hh=b", 96},
        {"1,3,4", "4,4", "1,3,4", "rnn_tanh a hx=a params=[b,b]", 96},
        {"2,3,4", "4,4", "2,3,4",
         "_native_multi_head_attention a a a num_head=2 qkv_weight=b proj_weight=b", 192 + 144},
    };
    FOR_EACH(row, cases, LENGTH(cases))
        assert_exact(
            inspect(formatted("input a f32 %s\ninput b f32 %s\ny f32 %s = aten.%s\noutput y",
                              row->a, row->b, row->result, row->call)),
            row->macs);
}

TEST(attention_is_three_layers_with_their_own_inputs)
{
    struct accel_workload *workload;
    const struct accel_model model =
        pt2_model("input x bf16 2,4,6,8\nq bf16 2,4,6,8 = aten.sin x\n"
                  "k bf16 2,2,5,8 = aten.cos x\nv bf16 2,2,5,3 = aten.tan x\n"
                  "y bf16 2,4,6,3 = aten.scaled_dot_product_attention q k v\noutput y");
    json_t *json = inspect_model(model, DEFAULTS);
    assert_exact(json, 8 * 6 * 5 * (8 + 3));
    assert_json(json, "precision", "bf16");
    assert_string_equal(column(json, "inputs"), "[] [] [] [0,1] [3] [4,2]");
    assert_int_equal(accel_inspect(&model, NULL, &workload, NULL), ACCEL_OK);
    for (size_t i = 0; i < workload->layer_count; i++)
        assert_int_equal(workload->layers[i].transient, i == 3 || i == 4);
    accel_workload_free(workload);
}

TEST(a_fused_encoder_layer_is_its_parts)
{
    json_t *json = inspect(
        "parameter qkv f32 24,8\nparameter out f32 8,8\nparameter up f32 20,8\nparameter down f32 "
        "8,20\n"
        "input x f32 2,3,8\ny f32 2,3,8 = aten._transformer_encoder_layer_fwd x num_heads=2 "
        "qkv_weight=qkv proj_weight=out ffn_weight_1=up ffn_weight_2=down\noutput y");
    assert_exact(json, 3744); /* as PyTorch counts nn.TransformerEncoderLayer(8, 2, 20) */
    assert_string_equal(column(json, "kind"),
                        "matmul matmul softmax matmul matmul norm matmul math matmul norm");
}

TEST(a_pool_has_its_window)
{
    static const char *const cases[][3] = {
        {"1,2,12,12", "1,2,10,11 = aten.max_pool2d x kernel_size=[3,2]", "6"},
        {"1,2,12", "1,2,4 = aten.avg_pool1d x kernel_size=[3]", "3"},
        {"1,2,9,9", "1,2,3,3 = aten.avg_pool2d x kernel_size=[3]", "9"},
        {"2,4,4,4", "2,2,2,2 = aten.max_pool3d x kernel_size=[2]", "8"},
    };
    FOR_EACH(row, cases, LENGTH(cases))
        assert_json(inspect(formatted("input x f32 %s\ny f32 %s\noutput y", (*row)[0], (*row)[1])),
                    "layers.0.k", (*row)[2]);
}

TEST(a_clone_copies_unless_it_was_a_dropout)
{
    const char *text = "input x f32 3,4\na f32 3,4 = aten.clone x\nb f32 ~4,3 = aten.t a\ny f32 "
                       "4,3 = aten.clone b\noutput y";
    assert_string_equal(column(inspect(text), "kind"), "copy view transpose");
    text = edited(pt2_json(text), "'target'",
                  "'metadata': {'torch_fn': 'dropout_1;function.dropout'}, 'target'");
    assert_string_equal(column(inspect_json(text, DEFAULTS), "kind"), "view view transpose");
}

TEST(random_numbers_are_no_constants)
{
    const char *text = "input x f32 4\nz f32 4 = aten.%s\ny f32 4 = aten.exp z\noutput y";
    assert_string_equal(column(inspect(formatted(text, "ones")), "op"), "");
    assert_string_equal(column(inspect(formatted(text, "randn")), "op"), "aten.randn aten.exp");
}

TEST(only_true_views_are_free)
{
    json_t *json =
        inspect("input x f32 3,4\na f32 ~4,3 = aten.t x\nb f32 12 = aten.reshape a\n"
                "c f32 2,6 = aten.reshape b\nd f32 2,6 = aten.to c\ne f16 2,6 = aten.to d\n"
                "f f16 2,6 = aten.dropout e p=0.1 train=false\n"
                "y f16 2,6 = aten.dropout f p=0.1 train=true\noutput y");
    assert_string_equal(column(json, "kind"), "view transpose view view convert view math");
}

TEST(constants_are_free_until_data_is_written_into_them)
{
    json_t *json =
        inspect("input x f32 2,4\nz f32 3,4 = aten.new_zeros x\na f32 2,4 = aten.slice z\n"
                "b f32 2,4 = aten.copy_ a x\ny f32 3,4 = aten.exp z\noutput y");
    assert_string_equal(column(json, "op"), "aten.copy_ aten.exp");
    assert_string_equal(column(json, "inputs"), "[] [0]");
}

TEST(tied_weights_count_once_in_both_layouts)
{
    const char *text = "parameter small f32 4,4\nparameter twin f32 4,4\n"
                       "parameter words f32 100,4\nparameter head f32 100,4 = words\n"
                       "input x i64 1,3\na f32 1,3,4 = aten.embedding words x\n"
                       "y f32 1,3,100 = aten.linear a head\noutput y";
    assert_number(json_number_at(inspect(text), "parameters"), 432);
    static const struct {
        int pickled_bytes;
        double parameters;
    } cases[] = {{4 * 432 + 200, 432}, {4 * 832 + 200, 832}, {200, 832}};
    FOR_EACH(row, cases, LENGTH(cases)) {
        json_t *json = inspect_model(
            PT2_ARCHIVE({"serialized_exported_program.json", pt2_json(text)},
                        {"serialized_state_dict.pt", formatted("%*s", row->pickled_bytes, "")}),
            DEFAULTS);
        assert_number(json_number_at(json, "parameters"), row->parameters);
    }
}

TEST(a_parameter_counts_though_the_graph_leaves_it_out)
{
    const char *weights =
        double_quoted("{'config': {'spare': {'path_name': 'weight_0', 'is_param': true, "
                      "'tensor_meta': {'dtype': 7, 'sizes': [{'as_int': 5}, {'as_int': 6}]}}}}");
    json_t *json =
        inspect_model(PT2_ARCHIVE({"m/data/weights/model_weights_config.json", weights},
                                  {"m/models/model.json",
                                   pt2_json("input x f32 4\ny f32 4 = aten.relu x\noutput y")}),
                      DEFAULTS);
    assert_json(json, "parameters", "30");
}

TEST(the_oldest_spellings_read_too)
{
    char *text = double_quoted(
        "{'graph_module':{'signature':{'inputs_to_parameters':{'w':'w'},'user_inputs':['x']},"
        "'graph':{'inputs':[{'as_int':null,'as_tensor':{'name':'w'}},{'as_tensor':{'name':'x'}}],"
        "'outputs':[{'$type':'as_tensor','$value':{'name':'y'}}],'tensor_values':{"
        "'w':{'meta':{'dtype':6,'sizes':[{'as_expr':null,'as_int':4}]}},"
        "'x':{'meta':{'dtype':6,'sizes':[{'as_expr':{'expr_str':'s0','hint':3}},{'as_int':4}]}},"
        "'y':{'meta':{'dtype':6,'sizes':[{'as_expr':{'expr_str':'s0','hint':3}}]}}},"
        "'nodes':[{'target':'torch.ops.aten.mv.default','outputs':[{'as_tensor':{'name':'y'}}],"
        "'inputs':[{'arg':{'as_tensor':{'name':'x'}}},{'arg':{'as_tensor':{'name':'w'}}},"
        "{'arg':{'as_floats':[-Infinity,NaN]}}]}]}}}");
    json_t *json = inspect_model(PT2_ARCHIVE({"serialized_exported_program.json", text}), DEFAULTS);
    assert_exact(json, 12);
    assert_number(json_number_at(json, "parameters"), 4);
    assert_json(json, "weight_format", "fp16");
}

static const char quantized[] =
    "parameter original f32 4,8\nbuffer codes i8 4,8\nparameter bias f32 4\ninput x f32 3,8\n"
    "scale f32 1 = quantized_decomposed.choose_qparams x\n"
    "q i8 3,8 = quantized_decomposed.quantize_per_tensor x %s\n"
    "a f32 3,8 = quantized_decomposed.dequantize_per_tensor q %s\n"
    "w f32 4,8 = quantized_decomposed.dequantize_per_channel codes\n"
    "t f32 ~8,4 = aten.permute w\nb f32 3,4 = aten.addmm bias %s t\n"
    "y f32 3,4 = aten.relu b\noutput y";

TEST(quantized_pairs_make_int8_layers)
{
    json_t *json = inspect(formatted(quantized, "0.1", "0.1", "a"));
    assert_string_equal(column(json, "precision"), "int8 int8");
    assert_number(json_number_at(json, "layers.0.weight_bytes"), 32 + 16);
    assert_number(json_number_at(json, "parameters"), 36);
    assert_number(json_number_at(json, "weight_bytes"), 32 + 16);
    json = inspect(formatted(quantized, "scale", "scale", "a"));
    assert_string_equal(column(json, "dynamic_quantization"), "true false");
    json = inspect(formatted(quantized, "0.1", "0.1", "x"));
    assert_json(json, "precision", "fp32");
    assert_json(json, "weight_format", "int8");
}

static const char *with_graphs(const char *call)
{
    return formatted(
        "graph once\ninput a f32 3,4\ninput b f32 4,4\nc f32 3,4 = aten.mm a b\noutput c\nend\n"
        "graph twice\ninput a f32 3,4\ninput b f32 4,4\nc f32 3,4 = aten.mm a b\n"
        "d f32 3,4 = aten.mm c b\noutput d\nend\n"
        "parameter w f32 4,4\ninput x f32 3,4\ninput many f32 5,3,4\ninput p bool 1\n"
        "r f32 3,4 = higher_order.%s\ny f32 3,4 = aten.relu r\noutput y",
        call);
}

TEST(inner_graphs_run)
{
    assert_exact(inspect(with_graphs("wrap_with_set_grad_enabled false {once} x w")), 48);
    assert_exact(inspect(with_graphs("cond true {once} {twice} [x,w]")), 48);
    assert_exact(inspect(with_graphs("map_impl {once} [many] [w]")), 5 * 48);
    assert_exact(inspect(with_graphs("scan {once} [x] [many] []")), 5 * 48);
    json_t *json = inspect(with_graphs("cond p {once} {twice} [x,w]"));
    assert_exact(json, 96);
    assert_json(json, "assumptions.0.code", "costlier_branch");
    assert_string_equal(column(json, "inputs"), "[] [0] [1]");
    json = inspect(with_graphs("while_loop {once} {twice} [x] [w]"));
    assert_exact(json, 96);
    assert_json(json, "assumptions.0.code", "loop_trips");
}

TEST(a_condition_on_sizes_takes_its_branch)
{
    const char *text =
        formatted("input sizes f32 s0@3\n%s", with_graphs("cond true {once} {twice} [x,w]"));
    char *json = edited(
        edited(pt2_json(text), "{'as_bool': true}", "{'as_sym_bool': {'as_name': 'gt'}}"),
        "'graph': {", "'graph': {'sym_bool_values': {'gt': {'as_expr': {'expr_str': 's0 > 2'}}}, ");
    assert_exact(inspect_json(json, DEFAULTS), 48);
    assert_exact(inspect_json(json, OPTIONS(.shapes = "sizes=2")), 96);
}

TEST(guesses_are_warned_of)
{
    json_t *json = inspect("input x f32 9\ny f32 3 = mine.relu x\noutput y");
    assert_json(json, "warnings.0.code", "unknown_operator");
    assert_json(json, "outputs.0.shape", "[3]");
    json = inspect("input x f32 9\ny i64 u0@0,1 = aten.nonzero x\noutput y");
    assert_json(json, "warnings.0.code", "data_dependent_shape");
    assert_json(json, "outputs.0.shape", "null");
    assert_number(json_number_at(json, "layers.0.output_elements"), 9);
}

TEST(archives_of_other_kinds)
{
    const struct pt2_record two[] = {
        {"m/models/encoder.json", pt2_json(network)}, {"m/models/decoder.json", "{}"}, {0}};
    json_t *json = inspect_model(pt2_archive(two, true), DEFAULTS);
    assert_exact(json, network_macs(2, 34));
    assert_json(json, "assumptions.0.code", "several_programs");
    assert_refused(PT2_ARCHIVE({"m/data/aotinductor/model/a.wrapper.so", ""}), DEFAULTS,
                   "unsupported_format", "AOTInductor");
    assert_refused(PT2_ARCHIVE({"config.json", "{}"}, {"model.weights.h5", ""}), DEFAULTS,
                   "unsupported_format", "Keras");
    assert_refused(PT2_ARCHIVE({"m/archive_format", "pt2"}), DEFAULTS, "damaged_file",
                   "models/model.json");
}

TEST(damage_is_named_with_its_place)
{
    static const struct {
        const char *node, *part;
    } cases[] = {
        {"y f32 4 = aten.relu z",
         "m/models/model.json: damaged at node 0 (aten.relu 'y'): the graph uses 'z'"},
        {"y f32 4 = aten.linear", "too few inputs"},
        {"y f32 -4 = aten.relu x", "an axis of size -4"},
        {"y f32 Add(@1 = aten.relu x", "neither a number nor an expression"},
        {"x f32 4 = aten.relu x", "produced twice"},
        {"y f32 4 = higher_order.cond x", "lacks a graph"},
        {"y f32 4 = aten.conv_transpose1d x x groups=0", "it has 0 groups"},
        {"y f32 4 = aten._native_multi_head_attention x num_head=5", "it has 5 heads"},
        {"y f32 4 = aten._native_multi_head_attention x num_head=2", "lacks its input qkv_weight"},
        {"input y f32 -4", "axis 0 of 'y' has no size"},
    };
    FOR_EACH(row, cases, LENGTH(cases))
        assert_refused(pt2_model(formatted("input x f32 4\n%s\noutput y", row->node)), DEFAULTS,
                       "damaged_file", row->part);
    assert_refused(PT2_ARCHIVE({"m/models/model.json", "{\n]"}), DEFAULTS, "invalid_json",
                   "m/models/model.json: not valid JSON at line 2");

    const struct accel_model model = pt2_model(network);
    const struct outcome whole =
        shell("accel-probe inspect %s", write_bytes("whole", model.data, model.bytes));
    const struct outcome cut =
        shell("accel-probe inspect %s", write_bytes("cut", model.data, model.bytes / 2));
    assert_int_equal(whole.status, 0);
    assert_int_equal(cut.status, 3);
    assert_contains(cut.err, formatted("ends at byte %zu", model.bytes / 2));
}

TEST(a_record_must_have_its_checksum)
{
    const struct zip_entry known = {.bytes = 9, .checksum = 0xCBF43926};
    assert_true(zip_is_intact(&known, "123456789"));
    assert_false(zip_is_intact(&known, "123456780"));

    const struct accel_model model = PT2_ARCHIVE({"m/models/model.json", pt2_json(network)});
    char *index = memmem(model.data, model.bytes, "PK\1\2", 4);
    assert_non_null(index);
    index[16] = 1;
    assert_refused(model, DEFAULTS, "damaged_file", "fails its checksum");
}

TEST(limits_are_stated)
{
    const char *text = "graph g\ninput x f32 4\noutput x\nend\n";
    for (int i = 0; i < 33; i++)
        text = formatted(
            "%sgraph g\ninput x f32 4\ny f32 4 = higher_order.wrap {g} x\noutput y\nend\n", text);
    assert_refused(pt2_model(formatted("%sinput x f32 4\ny f32 4 = higher_order.wrap {g} x", text)),
                   DEFAULTS, "too_large", "32 graphs");
    assert_refused(pt2_model("input x f32 1\ny f32 2**40@1,2**40@1,2**40@1 = aten.expand x"),
                   DEFAULTS, "too_large", "1e30");
    assert_refused(pt2_model("graph g\ninput x f32 4\noutput x\nend\ninput x f32 3000000000,4\ny "
                             "f32 4 = higher_order.map_impl {g} [x] []"),
                   DEFAULTS, "too_large", "2147483647 trips");
    assert_refused(pt2_model("input x f32 1,1,1,1,1,1,1,1,1,1,1"), DEFAULTS, "too_large",
                   "10 axes");
    assert_refused(
        PT2_ARCHIVE({"m/models/model.json", memset(formatted("%3000000s", ""), '[', 3000000)}),
        DEFAULTS, "too_large", "JSON values");
}

/* Half of the changes keep the JSON valid, so that they reach the graph. */
static void mutate(char *bytes, size_t count)
{
    static const char likely[] = "0123456789abwxy";
    size_t at = random_below(count);
    if (random_below(2)) {
        bytes[at] = (char)random_below(256);
        return;
    }
    while (at + 1 < count && !memchr(likely, bytes[at], sizeof likely - 1))
        at++;
    bytes[at] = likely[random_below(bytes[at] <= '9' ? 10 : sizeof likely - 1)];
}

TEST(mutated_archives_read_or_are_refused)
{
    const char *const texts[] = {network, formatted(quantized, "scale", "scale", "a"),
                                 with_graphs("cond p {once} {twice} [x,w]"),
                                 "input a f32 2,3,4\nparameter b f32 4,4\nc f32 2,3,4 = "
                                 "aten.einsum equation='...a,ab [a,b]\n"
                                 "y f32 2,3,4 = aten.gru c hx=a params=[b,b,b,b]\noutput y"};
    int read = 0, refused = 0;
    FOR_EACH(text, texts, LENGTH(texts)) {
        struct accel_model model = pt2_model(*text);
        const void *clean = model.data;
        char *bytes = malloc(model.bytes);
        assert_non_null(bytes);
        model.data = bytes;
        for (int i = 0; i < 1500; i++) {
            struct accel_workload *workload;
            struct accel_error error;
            memcpy(bytes, clean, model.bytes);
            for (uint32_t changes = 1 + random_below(2); changes; changes--)
                mutate(bytes, model.bytes);
            const int status = accel_inspect(&model, NULL, &workload, &error);
            if (status != ACCEL_OK && status != ACCEL_ERROR_INPUT)
                fail_msg("%s", error.message);
            ++*(status ? &refused : &read);
            accel_workload_free(workload);
        }
        free(bytes);
    }
    assert_true(read > 500 && refused > 500);
}

RUN_TESTS(T(a_network_has_its_totals), T(dynamic_dimensions_take_the_options_or_the_example),
          T(a_derived_axis_sets_its_symbol), T(an_integer_input_is_as_in_the_example),
          T(expressions_read_in_both_spellings), T(matmuls_have_their_sizes),
          T(attention_is_three_layers_with_their_own_inputs), T(a_fused_encoder_layer_is_its_parts),
          T(a_pool_has_its_window), T(a_clone_copies_unless_it_was_a_dropout),
          T(random_numbers_are_no_constants), T(only_true_views_are_free),
          T(constants_are_free_until_data_is_written_into_them),
          T(tied_weights_count_once_in_both_layouts),
          T(a_parameter_counts_though_the_graph_leaves_it_out), T(the_oldest_spellings_read_too),
          T(quantized_pairs_make_int8_layers), T(inner_graphs_run),
          T(a_condition_on_sizes_takes_its_branch), T(guesses_are_warned_of),
          T(archives_of_other_kinds), T(damage_is_named_with_its_place),
          T(a_record_must_have_its_checksum), T(limits_are_stated),
          T(mutated_archives_read_or_are_refused))
