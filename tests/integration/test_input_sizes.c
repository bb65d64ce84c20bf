/* The sizes of inputs that a model's own files state. */
#include "tests/support/onnx_text.h"
#include "tests/support/weights_text.h"
#include "tests/support/workloads.h"

#define IMAGE                                                                                      \
    "input pixel_values fp32 batch,channels,height,width; weight w fp32 8,3,1,1; y = Conv "        \
    "pixel_values w; output y;"

static json_t *inspect_at(const char *name)
{
    return inspect_model(AT_PATH(scratch(name)), DEFAULTS);
}

TEST(a_preprocessor_gives_an_images_size)
{
    static const char *const cases[][2] = {
        {"{'size': 384}", "[1,3,384,384]"},
        {"{'size': {'height': 96, 'width': 320}}", "[1,3,96,320]"},
        {"{'size': {'shortest_edge': 800, 'longest_edge': 1333}}", "[1,3,800,800]"},
        {"{'size': {'shortest_edge': 300}, 'crop_size': {'height': 288, 'width': 288}}",
         "[1,3,288,288]"},
        {"{'size': 512, 'crop_size': 288, 'do_center_crop': false}", "[1,3,512,512]"},
        {"{'size': {'longest_edge': 500}, 'pad_size': {'height': 512, 'width': 512}}",
         "[1,3,512,512]"},
        {"{'size': {'shortest_edge': 3136}, 'merge_size': 2}", "[1,3,224,224]"},
        {"{'pad_size': 8}", "[1,3,224,224]"},
        {"{'size': -1e99, 'crop_size': 'large'}", "[1,3,224,224]"},
    };
    const char *path = onnx_file("repository/onnx/model.onnx", IMAGE);
    FOR_EACH(row, cases, LENGTH(cases)) {
        json_file("repository/preprocessor_config.json", (*row)[0]);
        json_t *json = inspect_at("repository");
        assert_json(json, "inputs.0.shape", (*row)[1]);
        assert_int_equal(!strstr(json_shown(json, "assumptions"), "from preprocessor_config.json"),
                         strstr((*row)[1], "224") != NULL);
    }
    json_file("repository/preprocessor_config.json", cases[1][0]);
    assert_json(inspect_model(AT_PATH(path), OPTIONS(.dims = "height=10")), "inputs.0.shape",
                "[1,3,10,320]");
    onnx_file("repository/onnx/last.onnx", "input x fp32 ?,?,?,3; output x;");
    assert_json(inspect_at("repository/onnx/last.onnx"), "inputs.0.shape", "[1,96,320,3]");
    onnx_file("repository/other/model.onnx", IMAGE);
    assert_json(inspect_at("repository/other"), "inputs.0.shape", "[1,3,224,224]");
    write_text("repository/preprocessor_config.json", "{\"size\": ");
    assert_contains(json_shown(inspect_model(AT_PATH(path), DEFAULTS), "warnings"),
                    "ignored preprocessor_config.json");
}

TEST(so_do_timm_a_whole_processor_and_a_feature_extractor)
{
    safetensors_file("timm/model.safetensors", "F32", "conv1.weight 8,3,3,3; fc.weight 10,8");
    json_file("timm/config.json", "{'pretrained_cfg': {'input_size': [3, 300, 300]}}");
    assert_json(inspect_at("timm"), "inputs.0.shape", "[1,3,300,300]");
    json_file("timm/processor_config.json", "{'image_processor': {'size': [64, 48]}}");
    assert_json(inspect_at("timm"), "inputs.0.shape", "[1,3,64,48]");

    onnx_file("audio/model.onnx",
              "input input_features fp32 batch,feature_size,length; output input_features;");
    json_file("audio/preprocessor_config.json", "{'feature_size': 128, 'nb_max_frames': 1500}");
    assert_json(inspect_at("audio"), "inputs.0.shape", "[1,128,1500]");

    json_file("vit/config.json", "{'model_type': 'vit', 'hidden_size': 32, 'num_hidden_layers': 1, "
                                 "'num_attention_heads': 2, "
                                 "'intermediate_size': 64, 'image_size': 518, 'patch_size': 14}");
    json_file("vit/preprocessor_config.json", "{'crop_size': 224}");
    assert_json(inspect_at("vit"), "inputs.0.shape", "[1,3,224,224]");
}

TEST(yolo_has_its_size_in_its_metadata)
{
    static const char entry[] = "\x72\x13\x0A\x05imgsz\x12\x0A[480, 640]";
    const struct accel_model plain = onnx_model(IMAGE);
    char bytes[1000];
    memcpy(mempcpy(bytes, plain.data, plain.bytes), entry, sizeof entry - 1);
    write_bytes("yolo/best.onnx", bytes, plain.bytes + sizeof entry - 1);
    json_file("yolo/preprocessor_config.json", "{'size': 384}");
    json_t *json = inspect_at("yolo");
    assert_json(json, "inputs.0.shape", "[1,3,480,640]");
    assert_contains(json_shown(json, "assumptions"), "width 640, from the file's imgsz");
}

TEST(an_image_enters_at_the_stem_whatever_the_names)
{
    safetensors_file("detr/model.safetensors", "F32",
                     "bbox_predictor.layers.0.weight 4,256; model.backbone.conv1.weight 64,3,7,7;"
                     "model.backbone.layer1.0.conv1.weight 2048,64,1,1;"
                     "model.input_projection.weight 256,2048,1,1");
    json_t *json = inspect_at("detr");
    assert_int_equal(json_array_size(json_at(json, "inputs")), 1);
    assert_json(json, "inputs.0.shape", "[1,3,224,224]");
}

TEST(a_feature_map_is_smaller_than_an_image)
{
    json_file("head/preprocessor_config.json", "{'size': 800}");
    safetensors_file("head/model.safetensors", "F32", "proj.weight 256,2048,1,1");
    assert_json(inspect_at("head"), "inputs.0.shape", "[1,2048,7,7]");
    assert_json(inspect_model(onnx_model("input x fp32 1,256,?,?; output x;"), DEFAULTS),
                "inputs.0.shape", "[1,256,56,56]");
}

RUN_TESTS(T(a_preprocessor_gives_an_images_size),
          T(so_do_timm_a_whole_processor_and_a_feature_extractor),
          T(yolo_has_its_size_in_its_metadata), T(an_image_enters_at_the_stem_whatever_the_names),
          T(a_feature_map_is_smaller_than_an_image))
