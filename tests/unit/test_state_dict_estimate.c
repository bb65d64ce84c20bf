/* Names and shapes in, layers out. Real architectures are in tests/real/test_state_dicts.py. */
#include "base/text.h"
#include "model/totals.h"
#include "model/weights.h"
#include "tests/support/workloads.h"

enum { MOST_TENSORS = 256 };

static struct accel_workload *workload;
static struct accel_error error;

/* "name=2x3 name=4:int64 name=2x3!", where ! is tied, and a name that ends in a dot is a weight. */
static size_t parse(const char *text, struct stored_tensor *tensors)
{
    size_t count = 0;
    char *rest, *at;
    for (char *word = strtok_r(formatted("%s", text), " ", &rest); word;
         word = strtok_r(NULL, " ", &rest)) {
        assert_true(count < MOST_TENSORS);
        const char *name = strtok_r(word, "=", &at);
        struct stored_tensor *tensor = &tensors[count++];
        *tensor = (struct stored_tensor){ends_with(name, ".") ? formatted("%sweight", name) : name,
                                         .elements = 1};
        for (; *at >= '0' && *at <= '9'; at += *at == 'x')
            tensor->elements *= tensor->shape.dims[tensor->shape.rank++] =
                (double)strtoll(at, &at, 10);
        tensor->type = *at == ':' ? at + 1 : "fp32";
        tensor->tied = *at == '!';
        tensor->bytes = tensor->elements * 4;
    }
    return count;
}

static void estimate_or_fail(struct reading *reading, const struct stored_tensors *tensors)
{
    if (setjmp(reading->escape))
        return;
    weights_estimate(reading, tensors);
    totals_finish(reading);
}

static void run(const struct stored_tensors *tensors, struct accel_options options)
{
    accel_workload_free(workload);
    workload = calloc(1, sizeof *workload);
    workload->name = "m";
    error = (struct accel_error){0};
    struct reading reading = {
        .options = &options, .workload = workload, .batch_factor = 1, .error = &error};
    estimate_or_fail(&reading, tensors);
    arena_free(&reading.scratch);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct stored_tensor *)a)->name, ((const struct stored_tensor *)b)->name);
}

/* The multiply-adds, which must be the same in the model's order and in the alphabet's. */
static double macs_with(const char *text, struct accel_options options)
{
    struct stored_tensor *items = test_calloc(2 * MOST_TENSORS, sizeof *items);
    struct stored_tensor *sorted = items + MOST_TENSORS;
    const size_t count = parse(text, items);
    qsort(memcpy(sorted, items, count * sizeof *items), count, sizeof *sorted, by_name);
    run(&(struct stored_tensors){sorted, count, false}, options);
    const double macs_when_sorted = workload->macs;
    run(&(struct stored_tensors){items, count, true}, options);
    test_free(items);
    assert_number(workload->macs, macs_when_sorted);
    return workload->macs;
}

static double macs(const char *text)
{
    return macs_with(text, DEFAULTS);
}

static const char *input_shape(void)
{
    return formatted("%s", show_dims(workload->inputs[0].dims, workload->inputs[0].rank).text);
}

/* The side of each convolution's result. */
static const char *sides(const char *text)
{
    char *all = "";
    macs(text);
    FOR_EACH(layer, workload->layers, workload->layer_count)
        if (layer->kind <= LAYER_DEPTHWISE)
            all = formatted("%s%s%.0f", all, *all ? " " : "", sqrt(layer->m));
    return all;
}

static const char *ops(void)
{
    char *all = "";
    FOR_EACH(layer, workload->layers, workload->layer_count)
        all = formatted("%s%s%s", all, *all ? " " : "", layer->op);
    return all;
}

TEST(a_perceptron_is_exact_and_says_that_it_is_a_guess)
{
    const char *text = "0.=256x784 0.bias=256 2.=10x256 2.bias=10";
    assert_number(macs(text), 256 * 784 + 2560);
    assert_string_equal(ops(), "Gemm Relu Gemm");
    assert_true(workload->estimated);
    assert_string_equal(workload->assumptions.items[0].message, "features 1x784 (options.shapes)");
    assert_string_equal(reason_code_text(workload->assumptions.items[1].code), "guessed_graph");
    assert_number(macs_with(text, OPTIONS(.batch = 8)), 8 * (256 * 784 + 2560));
}

TEST(buffers_are_no_parameters_and_tied_weights_count_once)
{
    macs("wte.=100x8 position_ids=1x9:int64 h.0.attn.bias=1x1x9x9 h.0.attn.masked_bias= "
         "h.0.bn.=8 h.0.bn.running_var=8 h.0.inv_freq=4 logit_scale= mask_token=1x1x8 "
         "lm_head.=100x8!");
    assert_number(workload->parameters, 800 + 8 + 1 + 8);
    assert_number(workload->weight_bytes, 4 * workload->parameters);
    assert_number(workload->macs, 128 * 800);
}

TEST(named_stages_halve)
{
    char *text = "conv1.=8x3x7x7";
    for (int stage = 1; stage <= 4; stage++)
        for (int block = 0; block < 3; block++)
            text = formatted("%s layer%d.%d.conv.=8x8x3x3", text, stage, block);
    text = formatted("%s fc.=1000x8", text);
    assert_string_equal(sides(text), "112 56 56 56 28 28 28 14 14 14 7 7 7");
    const double at_224 = workload->macs - 8000;
    assert_number(macs_with(text, OPTIONS(.shapes = "2x3x448x448")), 8 * at_224 + 16000);
}

TEST(gaps_in_a_sequence_are_pools)
{
    assert_string_equal(sides("features.0.=8x3x3x3 features.3.=8x8x3x3 features.5.=8x8x3x3 "
                              "features.8.=8x8x3x3 features.11.=8x8x3x3 classifier.=10x1568"),
                        "224 112 112 56 28");
}

TEST(widening_blocks_halve_and_gates_are_pooled)
{
    assert_string_equal(sides("f.0.=16x3x3x3 f.1.a.=16x1x3x3 f.1.b.=32x16x1x1 f.2.a.=32x1x3x3 "
                              "f.2.b.=8x32x1x1 f.2.c.=32x8x1x1 f.2.d.=64x32x1x1 f.3.a.=64x1x3x3 "
                              "f.3.b.=128x64x1x1 f.4.a.=128x1x3x3 f.4.b.=256x128x1x1 fc.=1000x256"),
                        "112 56 56 28 1 1 28 14 14 7 7");
    assert_contains(ops(), "GlobalAveragePool Conv Relu Conv Sigmoid Mul");
    assert_int_equal(workload->layers[2].kind, LAYER_DEPTHWISE);
}

/* torchvision's GoogLeNet. A block has its input's width, and then those of its convolutions. */
TEST(blocks_of_branches_halve_where_their_input_widens)
{
    static const struct {
        const char *name;
        int in, a, b_in, b, c_in, c, d;
    } blocks[] = {
        {"3a", 192, 64, 96, 128, 16, 32, 32},     {"3b", 256, 128, 128, 192, 32, 96, 64},
        {"4a", 480, 192, 96, 208, 16, 48, 64},    {"4b", 512, 160, 112, 224, 24, 64, 64},
        {"4c", 512, 128, 128, 256, 24, 64, 64},   {"4d", 512, 112, 144, 288, 32, 64, 64},
        {"4e", 528, 256, 160, 320, 32, 128, 128}, {"5a", 832, 256, 160, 320, 32, 128, 128},
        {"5b", 832, 384, 192, 384, 48, 128, 128},
    };
    char *named = "conv1.conv.=64x3x7x7 conv2.conv.=64x64x1x1 conv3.conv.=192x64x3x3",
         *numbered = named;
    FOR_EACH(block, blocks, LENGTH(blocks)) {
        const char *convs[] = {
            formatted("1.conv.=%dx%dx1x1", block->a, block->in),
            formatted("2.0.conv.=%dx%dx1x1", block->b_in, block->in),
            formatted("2.1.conv.=%dx%dx3x3", block->b, block->b_in),
            formatted("3.0.conv.=%dx%dx1x1", block->c_in, block->in),
            formatted("3.1.conv.=%dx%dx3x3", block->c, block->c_in),
            formatted("4.1.conv.=%dx%dx1x1", block->d, block->in),
        };
        FOR_EACH(conv, convs, LENGTH(convs)) {
            named = formatted("%s inception%s.branch%s", named, block->name, *conv);
            numbered = formatted("%s inception.%td.branch%s", numbered, block - blocks, *conv);
        }
    }
    const double counted_by_pytorch = 1498376192;
    assert_number(macs(formatted("%s fc.=1000x1024", named)), counted_by_pytorch);
    assert_number(macs(formatted("%s fc.=1000x1024", numbered)), counted_by_pytorch);
}

/* ResNet-20, as He et al. give it for CIFAR-10. */
TEST(a_network_for_thumbnails_begins_at_full_size)
{
    char *text = "conv1.=16x3x3x3";
    for (int stage = 1, in = 16; stage <= 3; stage++)
        for (int i = 0, out = 8 << stage; i < 6; i++, in = out)
            text = formatted("%s layer%d.%d.conv%d.=%dx%dx3x3", text, stage, i / 2, 1 + i % 2, out,
                             in);
    assert_string_equal(sides(formatted("%s linear.=10x64", text)),
                        "32 32 32 32 32 32 32 16 16 16 16 16 16 8 8 8 8 8 8");
    assert_string_equal(input_shape(), "1x3x32x32");
}

TEST(the_size_of_a_kernel_in_a_name_is_no_stage)
{
    char *text = "conv1.=8x3x7x7";
    for (int stage = 1; stage <= 4; stage++)
        for (int block = 0; block < 3; block++)
            text = formatted("%s conv2d_3x3_stage%d.%d.=8x8x3x3", text, stage, block);
    assert_string_equal(sides(formatted("%s fc.=1000x8", text)),
                        "112 56 56 56 28 28 28 14 14 14 7 7 7");
}

TEST(a_norm_with_running_statistics_is_a_batch_norm)
{
    macs("0.=16x8 1.=16 1.running_mean=16 1.running_var=16 3.=4x16");
    assert_contains(ops(), "BatchNormalization");
    macs("0.=16x8 1.=16 3.=4x16");
    assert_contains(ops(), "LayerNormalization");
}

TEST(a_decoder_climbs_back)
{
    assert_string_equal(sides("inc.0.=8x3x3x3 inc.1.=8x8x3x3 down1.=16x8x3x3 down2.=32x16x3x3 "
                              "up1.=16x48x3x3 up2.=8x24x3x3 outc.=1x8x1x1"),
                        "224 224 112 56 112 224 224");
}

TEST(the_weights_may_imply_the_image_size)
{
    const char *text =
        "pos_embed=1x577x64 patch_embed.proj.=64x3x16x16 blocks.0.attn.qkv.=192x64 head.=10x64";
    assert_number(macs(text), 576 * 64 * (768 + 192 + 2 * 576) + 640);
    assert_string_equal(input_shape(), "1x3x384x384");
    macs_with(text, OPTIONS(.dims = "height=32,width=64"));
    assert_string_equal(input_shape(), "1x3x32x64");
    macs("conv1.=6x1x5x5 conv2.=16x6x5x5 fc1.=120x400");
    assert_string_equal(input_shape(), "1x1x20x20");
}

TEST(a_text_transformer_attends)
{
    const char *text = "embed.=1000x64 l.0.attn.q_proj.=64x64 l.0.attn.k_proj.=64x64 "
                       "l.0.attn.v_proj.=64x64 l.0.attn.o_proj.=64x64 l.0.mlp.fc1.=256x64 "
                       "l.0.mlp.fc2.=64x256 l.0.norm.=64";
    assert_number(macs_with(text, OPTIONS(.dims = "sequence_length=10")),
                  10 * 64 * (12 * 64 + 2 * 10));
    assert_contains(ops(), "MatMul Softmax MatMul Gemm");
    assert_contains(ops(), "Gemm Gelu Gemm Add LayerNormalization");
}

TEST(recurrent_layers_and_signals_run_along_time)
{
    assert_number(macs("rnn.weight_ih_l0=64x8 rnn.weight_hh_l0=64x16"), 128 * 64 * (8 + 16));
    assert_number(workload->layers[1].repeats, 128);
    assert_number(macs("conv1.=8x1x80 conv2.=16x8x3 fc1.=5x16"), 400 * 640 + 200 * 384 + 80);
    assert_string_equal(input_shape(), "1x1x16000");
}

TEST(the_weights_type_sets_the_precision)
{
    macs("fc.=8x8:bf16");
    assert_int_equal(workload->precision, BF16);
    macs("fc.=8x8:int8 fc.scale= fc.zero_point=:int64");
    assert_true(workload->layers[0].dynamic);
    assert_number(workload->parameters, 64);
    macs("conv.=8x3x3x3:int8");
    assert_false(workload->layers[0].dynamic);
    assert_int_equal(workload->precision, INT8);
    assert_string_equal(workload->weight_format, "int8");
}

TEST(tensors_that_are_no_layers_are_refused)
{
    macs("values=100 labels=100x3:int64");
    assert_string_equal(error.code, "no_weights");
}

TEST(any_names_and_shapes_give_an_answer_or_an_error)
{
    static const char *const pieces[] = {
        "0",         "3",       "6",         "",     "layer1",
        "up",        "se",      "fc",        "qkv",  "embed",
        "pos_embed", "experts", "weight_hh", "bias", "99999999999999999999"};
    static const int64_t sizes[] = {1, 1, 3, 3, 4, 7, 16, 64, 64, 0, MAX_DIM};
    static char names[24][96];
    struct stored_tensor *items = test_calloc(LENGTH(names), sizeof *items);
    int answered = 0;
    for (int round = 0; round < 5000; round++) {
        const size_t count = 1 + random_below(LENGTH(names));
        for (size_t i = 0; i < count; i++) {
            SET_TEXT(names[i], "%s.%s%s", pieces[random_below(LENGTH(pieces))],
                     pieces[random_below(LENGTH(pieces))], random_below(4) ? ".weight" : "");
            items[i] = (struct stored_tensor){names[i], "fp32",
                                              .shape.rank = round % 3 ? 4 : (int)random_below(7),
                                              .elements = 1};
            for (int axis = 0; axis < items[i].shape.rank; axis++)
                items[i].elements *= items[i].shape.dims[axis] =
                    (double)sizes[random_below(LENGTH(sizes) - (round % 4 != 0))];
        }
        run(&(struct stored_tensors){items, count, round % 2}, DEFAULTS);
        assert_true(error.status ? error.status == ACCEL_ERROR_INPUT : isfinite(workload->macs));
        answered += !error.status;
    }
    test_free(items);
    assert_true(answered > 2500);
}

RUN_TESTS(T(a_perceptron_is_exact_and_says_that_it_is_a_guess),
          T(buffers_are_no_parameters_and_tied_weights_count_once), T(named_stages_halve),
          T(gaps_in_a_sequence_are_pools), T(widening_blocks_halve_and_gates_are_pooled),
          T(blocks_of_branches_halve_where_their_input_widens),
          T(a_network_for_thumbnails_begins_at_full_size),
          T(the_size_of_a_kernel_in_a_name_is_no_stage),
          T(a_norm_with_running_statistics_is_a_batch_norm), T(a_decoder_climbs_back),
          T(the_weights_may_imply_the_image_size), T(a_text_transformer_attends),
          T(recurrent_layers_and_signals_run_along_time), T(the_weights_type_sets_the_precision),
          T(tensors_that_are_no_layers_are_refused),
          T(any_names_and_shapes_give_an_answer_or_an_error))
