/* Operators and forms that ONNX's own test data lacks, or has only with sizes that are inputs. The
 * shapes and values follow the specifications of ONNX and of ONNX Runtime's operators. */
#include "tests/support/onnx_text.h"
#include "tests/support/workloads.h"

static json_t *inspect(const char *text)
{
    return inspect_model(onnx_model(text), DEFAULTS);
}

/* Each output's type and shape. */
static const char *outputs_of(json_t *json)
{
    const char *text = "";
    for (size_t i = 0; i < json_array_size(json_at(json, "outputs")); i++)
        text = formatted("%s%s%s%s", text, i ? " " : "",
                         json_shown(json, formatted("outputs.%zu.type", i)),
                         json_shown(json, formatted("outputs.%zu.shape", i)));
    return text;
}

struct example {
    const char *text, *outputs;
    double macs;
};

static void assert_example(struct example example)
{
    json_t *json = inspect(formatted("%s; output y;", example.text));
    const double macs = json_number_at(json, "macs");
    if (strcmp(outputs_of(json), example.outputs) != 0 || macs != example.macs ||
        json_array_size(json_at(json, "warnings")))
        fail_msg("%s\ngives %s with %.0f multiply-adds and %s, not %s with %.0f", example.text,
                 outputs_of(json), macs, json_shown(json, "warnings"), example.outputs,
                 example.macs);
}

#define assert_examples(examples)                                                                  \
    FOR_EACH(example, examples, LENGTH(examples))                                                  \
    assert_example(*example)

#define IMAGE "input x fp32 1,3,20,30;"

TEST(images_are_resized_cropped_and_reordered)
{
    static const struct example examples[] = {
        {IMAGE "const s int64 2 10,10; y = Resize x _ _ s axes=2,3 "
               "keep_aspect_ratio_policy=not_larger",
         "fp32[1,3,7,10]", 0},
        {IMAGE "const s int64 2 10,10; y = Resize x _ _ s axes=2,3 "
               "keep_aspect_ratio_policy=not_smaller",
         "fp32[1,3,10,15]", 0},
        {IMAGE "const s int64 2 8,40; y = CenterCropPad x s axes=-1,2", "fp32[1,3,40,8]", 0},
        {IMAGE "const s int64 4 1,2,25,9; y = CenterCropPad x s", "fp32[1,2,25,9]", 0},
        {"opset 20; input t fp32 2,2,3; const s int64 4 2,3,5,6; y = AffineGrid t s",
         "fp32[2,5,6,2]", 0},
        {"opset 20; input t fp32 2,3,4; const s int64 5 2,7,4,5,6; y = AffineGrid t s",
         "fp32[2,4,5,6,3]", 0},
        {"input x fp32 2,18,16; const i int64 2 5,6; const b int64 2 2,3; y = Col2Im x i b",
         "fp32[2,3,5,6]", 0},
        {"input x fp32 2,16,5,7; y = com.microsoft.nchwc:ReorderInput x", "fp32[2,16,5,7]", 0},
        {"input x fp32 2,5,7,16; y = com.microsoft.nchwc:ReorderInput x channels_last=1",
         "fp32[2,16,5,7]", 0},
        {"input x fp32 2,16,5,7; y = com.microsoft.nchwc:ReorderOutput x channels=12",
         "fp32[2,12,5,7]", 0},
        {"input x fp32 2,16,5,7; y = com.microsoft.nchwc:ReorderOutput x channels=12 "
         "channels_last=1",
         "fp32[2,5,7,12]", 0},
    };
    assert_examples(examples);
}

#define EXPERTS "opset 29; input x fp32 5,8; input chosen int64 5,2;"

TEST(matmuls_count_each_multiplication)
{
    static const struct example examples[] = {
        {EXPERTS "weight w fp32 4,8,6; y = GroupedMatMul x w chosen", "fp32[5,2,6]", 5 * 2 * 8 * 6},
        {EXPERTS "weight w fp32 4,6,8; y = GroupedMatMul x w chosen transB=1", "fp32[5,2,6]",
         5 * 2 * 8 * 6},
        {"input a fp32 5,2,3,4; input b fp32 2,3,4,6; "
         "y = com.microsoft:FusedMatMul a b transBatchA=1",
         "fp32[2,3,5,6]", 6 * 5 * 4 * 6},
        {"input a fp32 2,5,4; input b fp32 6,2,4; "
         "y = com.microsoft:FusedMatMul a b transBatchB=1 transB=1",
         "fp32[2,5,6]", 2 * 5 * 4 * 6},
        {"input a fp32 2,3,5,4; input b fp32 4,6; y = Einsum a b equation=...zk,ka",
         "fp32[2,3,6,5]", 6 * 5 * 4 * 6},
        {"input x fp32 1,8; sparse w fp32 8,4; y = MatMul x w", "fp32[1,4]", 32},
    };
    assert_examples(examples);
    assert_json(inspect("input x fp32 1,8; sparse w fp32 8,4; y = MatMul x w; output y;"),
                "weight_bytes", "128");
}

#define SIGNAL "input x fp32 2,6,10; weight w fp32 6,1,4; output s;"
/* Two sequences of 7 tokens, with keys of 4 and values of 5 in each head. */
#define HEADS(q, k, v)                                                                             \
    "input q fp32 2,7," #q "; input k fp32 2,7," #k "; input v fp32 2,7," #v "; output "           \
    "s;"
enum { STATE_MACS = 2 * 7 * 4 * 5 }; /* to update one head's state, or to read it */

TEST(layers_with_a_state_hand_it_on)
{
    static const struct example examples[] = {
        {"opset 29;" SIGNAL "y,s = CausalConvWithState x w", "fp32[2,6,3] fp32[2,6,10]", 120 * 4},
        {"opset 29;" SIGNAL "y,s = CausalConvWithState x w dilation=3", "fp32[2,6,9] fp32[2,6,10]",
         120 * 4},
        {"input x fp32 2,10,6; weight w fp32 6,1,4; output s;"
         "y,s = com.microsoft:CausalConvWithState x w channels_last=1",
         "fp32[2,3,6] fp32[2,10,6]", 120 * 4},
        {"input x fp32 2,6,5,10; weight w fp32 6,1,3,4; output s;"
         "y,s = com.microsoft:CausalConvWithState x w ndim=2",
         "fp32[2,6,5,3] fp32[2,6,5,10]", 600 * 12},
        {SIGNAL "y,s = com.microsoft:CausalConvWithState x w state_window=5",
         "fp32[5,2,6,3] fp32[2,6,10]", 120 * 4},
        {HEADS(8, 8, 10) "y,s = com.microsoft:LinearAttention q k v q_num_heads=2 kv_num_heads=2 "
                         "update_rule=linear state_window=3",
         "fp32[3,2,2,4,5] fp32[2,7,10]", (2 + 2) * STATE_MACS},
        {"opset 29;" HEADS(24, 8, 10) "y,s = LinearAttention q k v q_num_heads=6 kv_num_heads=2 "
                                      "update_rule=linear",
         "fp32[2,2,4,5] fp32[2,7,30]", (2 + 6) * STATE_MACS},
        {"opset 29;" HEADS(
             8, 8, 30) "output all; y,s,all = LinearAttention q k v q_num_heads=2 kv_num_heads=2 "
                       "v_num_heads=6 update_rule=linear",
         "fp32[2,6,4,5] fp32[2,7,6,4,5] fp32[2,7,30]", (6 + 6) * STATE_MACS},
        {HEADS(8, 24, 30) "y,s = com.microsoft:LinearAttention q k v q_num_heads=2 kv_num_heads=6 "
                          "update_rule=linear",
         "fp32[2,6,4,5] fp32[2,7,30]", (6 + 6) * STATE_MACS},
    };
    assert_examples(examples);
}

#define CODES "opset 29; input x uint8 3,21;"
#define LOOK_UP "input i int64 2,5; y = com.microsoft:GatherBlockQuantized w i s block_size=16"

TEST(packed_values_have_their_shapes_and_types)
{
    static const struct example examples[] = {
        {CODES "y = Pack x bits=3", "uint8[3,8]", 0},
        {CODES "y = Pack x bits=3 output_type=12", "uint32[3,2]", 0},
        {CODES "y = Pack x bits=4 axis=0", "uint8[2,21]", 0},
        {CODES "y = Pack x radix=3 group_size=5", "uint8[3,5]", 0},
        {CODES "const n int64 - 41; y = Unpack x n bits=4", "uint8[3,41]", 0},
        {"opset 29; input x uint32 2,7; const n int64 - 9; y = Unpack x n bits=4 axis=0",
         "uint8[9,7]", 0},
        {"opset 29; input x uint8 72; y = DequantizePacked x format=gguf:q4_0 shape=2,64 "
         "output_dtype=10",
         "fp16[2,64]", 0},
        {"opset 26; input x fp32 2,3; y = BitCast x to=6", "int32[2,3]", 0},
        {"weight w uint8 9,16; weight s fp16 9,2;" LOOK_UP, "fp16[2,5,32]", 0},
        {"weight w uint8 9,16; weight s fp32 9,1;" LOOK_UP " bits=8", "fp32[2,5,16]", 0},
        {"weight w int4 9,16; weight s fp32 9,1;" LOOK_UP, "fp32[2,5,16]", 0},
    };
    assert_examples(examples);
}

TEST(other_operators_have_their_shapes)
{
    static const struct example examples[] = {
        {"input x fp32 2,9,2560; weight b fp32 2560; y = com.microsoft:BiasSplitGelu x b",
         "fp32[2,9,1280]", 0},
        {"input x fp32 3,7; y = Multinomial x sample_size=5", "int32[3,5]", 0},
        {"input x fp32 3,7; y = Multinomial x dtype=7", "int64[3,1]", 0},
        /* as torch.cat allows */
        {"input x fp32 3,7; input none fp32 0; y = Concat none x x axis=1", "fp32[3,14]", 0},
    };
    assert_examples(examples);
}

/* The result shows as a shape. That has no negative sizes, so 10 is added on the way. */
static void assert_values(const char *text, const char *expected)
{
    json_t *json =
        inspect(formatted("const a int64 3 -7,2,5; const b int64 3 3,2,-3; const p bool 4 0,0,1,1;"
                          "const q bool 4 0,1,0,1; const ten int64 - 10; const flat int64 1 -1; %s;"
                          "whole = Cast v to=7; list = Reshape whole flat; sizes = Add list ten;"
                          "y = ConstantOfShape sizes; output y;",
                          text));
    const char *found = "";
    for (size_t i = 0; i < json_array_size(json_at(json, "outputs.0.shape")); i++)
        found = formatted("%s%s%.0f", found, i ? "," : "",
                          json_number_at(json, formatted("outputs.0.shape.%zu", i)) - 10);
    if (strcmp(found, expected) != 0)
        fail_msg("%s gives '%s', not %s", text, found, expected);
}

TEST(small_constants_are_worked_out)
{
    static const char *const cases[][2] = {
        {"v = Less a b", "1,0,0"},
        {"v = LessOrEqual a b", "1,1,0"},
        {"v = Greater a b", "0,0,1"},
        {"v = GreaterOrEqual a b", "0,1,1"},
        {"v = Xor p q", "0,1,1,0"},
        {"v = And p q", "0,0,0,1"},
        {"v = Or p q", "0,1,1,1"},
        {"v = Not p", "1,1,0,0"},
        {"v = Abs a", "7,2,5"},
        {"v = Div a b", "-2,1,-1"},
        {"v = Mod a b", "2,0,-1"},
        {"v = NonZero q", "1,3"},
        {"const twice int64 1 2; v = Tile a twice", "-7,2,5,-7,2,5"},
        {"v = Constant value_ints=4,0,9", "4,0,9"},
        {"f = Constant value_floats=0.5,1.5,-2.5; v = Round f", "0,2,-2"},
    };
    FOR_EACH(row, cases, LENGTH(cases))
        assert_values((*row)[0], (*row)[1]);
}

#define PICK "input i int64 -; s = SequenceConstruct a b; y = SequenceAt s i"

TEST(an_unknown_item_of_a_sequence_has_a_shape_only_if_all_share_it)
{
    assert_example((struct example){"input a fp32 2,3; input b fp32 2,3;" PICK, "fp32[2,3]", 0});
    assert_json(inspect("input a fp32 2,3; input b fp32 2,4;" PICK "; output y;"),
                "outputs.0.shape", "null");
    assert_json(
        inspect("const a int64 1 2; const b int64 1 3;" PICK "; z = ConstantOfShape y; output z;"),
        "outputs.0.shape", "null");
}

TEST(overloads_of_a_function_are_told_apart)
{
    assert_example((struct example){IMAGE "function my:F/turn a b { b = Transpose a; };"
                                          "function my:F/flat a b { b = Flatten a; };"
                                          "t = my:F/turn x; y = my:F/flat t",
                                    "fp32[30,60]", 0});
}

TEST(sizes_that_do_not_fit_an_operator_give_a_warning_and_no_shape)
{
    static const char *const nodes[] = {
        "y = Gather x i axis=2",
        "const s int64 2 3,5; y = Expand x s",
        "y = Attention x x x",
        "y = LinearAttention x x x",
        "y = GroupedMatMul i x i",
        "y = com.microsoft:Attention x x num_heads=2",
        "y = com.microsoft:MatMulNBits x x",
        "y = com.microsoft:EmbedLayerNormalization i _ x x",
    };
    FOR_EACH(node, nodes, LENGTH(nodes)) {
        json_t *json =
            inspect(formatted("input x fp32 4,8; input i int64 3; %s; output y;", *node));
        assert_json(json, "outputs.0.shape", "null");
        assert_int_equal(json_array_size(json_at(json, "warnings")), 1);
    }
}

RUN_TESTS(T(images_are_resized_cropped_and_reordered), T(matmuls_count_each_multiplication),
          T(layers_with_a_state_hand_it_on), T(packed_values_have_their_shapes_and_types),
          T(other_operators_have_their_shapes), T(small_constants_are_worked_out),
          T(an_unknown_item_of_a_sequence_has_a_shape_only_if_all_share_it),
          T(overloads_of_a_function_are_told_apart),
          T(sizes_that_do_not_fit_an_operator_give_a_warning_and_no_shape))
