/* diffusers pipelines. tests/real/ checks real denoisers against PyTorch's counter. */
#include "tests/support/races.h"
#include "tests/support/weights_text.h"

#define WEIGHTS "diffusion_pytorch_model"
#define ATTENTION "mid_block.attentions.0.transformer_blocks.0."
#define UNET_START                                                                                 \
    "conv_in.weight 8,4,3,3; time_embedding.linear_1.weight 32,8; "                                \
    "down_blocks.0.downsamplers.0.conv.weight 8,8,3,3;"
#define UNET_END                                                                                   \
    "down_blocks.1.resnets.0.conv1.weight 8,8,3,3;" ATTENTION "attn2.to_q.weight 8,8;" ATTENTION   \
    "attn2.to_k.weight 8,24; up_blocks.0.upsamplers.0.conv.weight 8,8,3,3"
#define TRANSFORMER                                                                                \
    "x_embedder.weight 32,16; context_embedder.weight 32,24; "                                     \
    "transformer_blocks.0.norm1.linear.weight 192,32;"                                             \
    "transformer_blocks.0.attn.to_q.weight 32,32; transformer_blocks.0.attn.add_q_proj.weight "    \
    "32,32;"                                                                                       \
    "single_transformer_blocks.0.attn.to_q.weight 32,32"

enum { UNET_WEIGHTS = 288 + 256 + 3 * 576 + 64 + 192, OTHER_WEIGHTS = 100 + 2400 };

static const char *in(const char *name)
{
    return formatted("%s/%s", strrchr(model, '/') + 1, name);
}

static void start_pipeline(const char *name, const char *class, const char *role,
                           const char *config)
{
    start_afresh();
    model = scratch(name);
    json_file(
        in("model_index.json"),
        formatted(
            "{'_class_name': '%sPipeline', '%s': ['diffusers', 'D'], 'vae': ['diffusers', 'V'], "
            "'text_encoder': ['transformers', 'T'], 'safety_checker': [null, null], "
            "'tokenizer': ['transformers', 'CLIPTokenizer']}",
            class, role));
    json_file(in(formatted("%s/config.json", role)), config);
    json_file(in("vae/config.json"), "{'block_out_channels': [8, 16], 'latent_channels': 4}");
    safetensors_file(in("vae/" WEIGHTS ".safetensors"), "F32", "decoder.conv_in.weight 10,10");
    safetensors_file(in("text_encoder/model.fp16.safetensors"), "F16", "embed.weight 100,24");
}

static void start_unet(const char *name)
{
    start_pipeline(
        name, "StableDiffusion", "unet",
        "{'_class_name': 'UNet2DConditionModel', 'sample_size': 16, 'attention_head_dim': 2}");
}

static double unet_macs(double pixels, double tokens)
{
    return 256 + pixels * (288 + 576) + pixels / 4 * (2 * 576 + 64 + 2 * 8 * tokens) + tokens * 192;
}

static json_t *inspected(struct accel_options options)
{
    return inspect_model(AT_PATH(model), options);
}

TEST(a_pipeline_has_all_its_weights_and_one_guided_step)
{
    start_unet("unet");
    safetensors_file(in("unet/" WEIGHTS ".safetensors"), "F32", UNET_START UNET_END);
    safetensors_file(in("all-in-one.safetensors"), "F32", "fc.weight 4,4");
    json_t *json = inspected(DEFAULTS);
    assert_number(json_number_at(json, "macs"), 2 * unet_macs(16 * 16, 77));
    assert_number(json_number_at(json, "weight_bytes"), 4 * (UNET_WEIGHTS + OTHER_WEIGHTS));
    assert_number(json_number_at(json, "activation_bytes"), 3 * 32 * 32 * 16 * 4);
    assert_contains(json_shown(json, "assumptions"),
                    "height 32, width 32, sequence_length 77 and guidance_passes 2");
    assert_json(json, "estimated", "false");
    assert_json(json, "warnings", "[]");
    char *text = json_dumps(json, 0);
    assert_json(inspect_model((struct accel_model){"saved", text, strlen(text)}, DEFAULTS),
                "activation_bytes", json_shown(json, "activation_bytes"));
    free(text);

    json = inspected(OPTIONS(.batch = 3, .dims = "height=64,guidance_passes=1,sequence_length=9"));
    assert_number(json_number_at(json, "macs"), 3 * unet_macs(32 * 16, 9));
    assert_refused(AT_PATH(model), OPTIONS(.dims = "width=0"), "usage", "empty");
    assert_refused(AT_PATH(model), OPTIONS(.shapes = "1x3x8x8"), "usage",
                   "a pipeline is sized with");
    assert_refused(AT_PATH(model), OPTIONS(.train = 1), "usage", "a whole pipeline");
}

TEST(the_answer_has_no_code_that_needs_a_single_module)
{
    start_unet("answer");
    safetensors_file(in("unet/" WEIGHTS ".safetensors"), "F32", UNET_START UNET_END);
    const struct outcome outcome = shell("accel-probe select %s --cached-only --explain", model);
    assert_contains(outcome.out, "model = model.to(");
    assert_null(strstr(outcome.out, "move(x"));
    assert_null(strstr(outcome.out, "int8"));
    assert_contains(shell("accel-probe race %s --cached-only", model).err, "several models");
}

TEST(variants_and_shards_are_found_and_missing_weights_are_named)
{
    start_unet("shards");
    assert_refused(AT_PATH(model), DEFAULTS, "missing_file", "unet/ has no " WEIGHTS);
    json_file(in("unet/" WEIGHTS ".safetensors.index.fp16.json"),
              "{'weight_map': {'a': 'one', 'b': 'two', 'c': 'one'}}");
    safetensors_file(in("unet/one"), "F16", UNET_START);
    assert_refused(AT_PATH(model), DEFAULTS, "missing_file", "unet/two is missing");
    safetensors_file(in("unet/two"), "F16", UNET_END);
    json_t *json = inspected(DEFAULTS);
    assert_json(json, "precision", "fp16");
    assert_number(json_number_at(json, "weight_bytes"), 2 * (UNET_WEIGHTS + OTHER_WEIGHTS));
    assert_int_equal(remove(scratch(in("text_encoder/model.fp16.safetensors"))), 0);
    assert_contains(json_shown(inspected(DEFAULTS), "warnings"), "leaves out text_encoder");
    safetensors_file(in("unet/" WEIGHTS ".safetensors"), "U8", "conv_in.weight 144,1");
    assert_refused(AT_PATH(model), DEFAULTS, "unsupported_format", "packed into integers");
}

TEST(a_transformer_joins_the_prompt_and_an_unknown_one_is_an_estimate)
{
    const double image = 4 * 4, text = 512, both = image + text;
    start_pipeline("flux", "Flux", "transformer",
                   "{'_class_name': 'FluxTransformer2DModel', 'in_channels': 16}");
    safetensors_file(in("transformer/" WEIGHTS ".safetensors"), "BF16", TRANSFORMER);
    json_t *json = inspected(OPTIONS(.dims = "height=16,width=16"));
    assert_number(json_number_at(json, "macs"),
                  image * 512 + text * 768 + 192 * 32 + 2 * both * (1024 + 2 * 32 * both));
    assert_json(json, "estimated", "false");

    start_pipeline("new", "Next", "transformer",
                   "{'_class_name': 'NextTransformer3DModel', 'patch_size': [1, 2, 2]}");
    safetensors_file(in("transformer/" WEIGHTS ".safetensors"), "BF16", TRANSFORMER);
    json = inspected(OPTIONS(.dims = "frames=5"));
    assert_json(json, "inputs.0.shape", "[1,4,5,240,416]");
    assert_json(answer(""), "choice.basis", "estimated");
    start_pipeline("sound", "StableAudio", "transformer", "{}");
    assert_refused(AT_PATH(model), DEFAULTS, "unsupported_format", "for images or video");
}

RUN_TESTS(T(a_pipeline_has_all_its_weights_and_one_guided_step),
          T(the_answer_has_no_code_that_needs_a_single_module),
          T(variants_and_shards_are_found_and_missing_weights_are_named),
          T(a_transformer_joins_the_prompt_and_an_unknown_one_is_an_estimate))
