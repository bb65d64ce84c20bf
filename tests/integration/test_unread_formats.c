/* Formats that we do not read are named, as files and as folders, with the way to one that we do.
 */
#include "tests/support/pt2_text.h"
#include "tests/support/weights_text.h"
#include "tests/support/workloads.h"

#define BYTES(text) text, sizeof(text) - 1

TEST(each_is_named_as_a_file_and_as_a_folder)
{
    static const struct {
        const char *name, *bytes;
        size_t size;
        const char *companion, *message;
    } cases[] = {
        {"hands.task", BYTES("\0\0PK\3\4...."), NULL, "a MediaPipe task bundle; unzip it"},
        {"gemma.task", BYTES("\0\0\0\0PK\3\4...."), NULL, "a MediaPipe task bundle"},
        {"gemma.litertlm", BYTES("LITERTLM\1\0\0\0"), NULL, "a LiteRT-LM bundle; pass the"},
        {"net.param", BYTES("7767517\n3 3\n"), "net.bin", "an ncnn model; pass the ONNX"},
        {"model.bin", BYTES("\6\0\0\0\14\0WhisperSpec\0\3\0\0\0"), "vocabulary.txt",
         "a CTranslate2 model; pass the"},
        {"ggml-base.bin", BYTES("lmgg\x99\xCA\0\0\xDC\5\0\0"), NULL,
         "a whisper.cpp model; pass the"},
    };
    FOR_EACH(row, cases, LENGTH(cases)) {
        const char *path =
            write_bytes(formatted("%s.d/%s", row->name, row->name), row->bytes, row->size);
        json_file(formatted("%s.d/config.json", row->name), "{'suppress_ids': []}");
        if (row->companion)
            write_text(formatted("%s.d/%s", row->name, row->companion), "\1\2");
        assert_refused(AT_PATH(path), DEFAULTS, "unsupported_format", row->message);
        assert_refused(AT_PATH(scratch(formatted("%s.d", row->name))), DEFAULTS,
                       "unsupported_format", row->message);
    }
    assert_refused(AT_PATH(scratch("net.param.d/net.bin")), DEFAULTS, "unsupported_format",
                   "an ncnn model");
}

TEST(a_bundle_without_padding_is_known_by_its_members)
{
    static const char *const names[] = {"detector.tflite", "TF_LITE_PREFILL_DECODE"};
    FOR_EACH(name, names, LENGTH(names))
        assert_refused(PT2_ARCHIVE({*name, "model"}), DEFAULTS, "unsupported_format",
                       "a MediaPipe task bundle");
}

RUN_TESTS(T(each_is_named_as_a_file_and_as_a_folder),
          T(a_bundle_without_padding_is_known_by_its_members))
