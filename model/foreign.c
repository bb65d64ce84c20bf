/* Files that get passed for a model, so that the error can say what they are. */
#include "model/formats.h"

#include <string.h>

#define MAGIC(offset, bytes) offset, bytes, sizeof(bytes) - 1
#define EXPORT "; export the model to ONNX"
#define UNPACK "; unpack it first"

static const struct signature {
    size_t offset;
    const char *bytes;
    size_t length;
    const char *what;
} signatures[] = {
    {MAGIC(4, "TFL3"), "a TFLite model" EXPORT},
    {MAGIC(4, "ORTM"), "an ORT-format model; pass the .onnx file that it was made from"},
    {MAGIC(4, "ET12"), "an ExecuTorch program" EXPORT},
    {MAGIC(0, "GGUF"), "a GGUF model" EXPORT},
    {MAGIC(4, "\0\0\0\0{\""), "a safetensors file" EXPORT},
    {MAGIC(0, "PK\3\4"), "a zip archive, such as a PyTorch or Keras file" EXPORT},
    {MAGIC(0, "\x80\2"), "a Python pickle, such as a PyTorch checkpoint" EXPORT},
    {MAGIC(0, "\x80\4"), "a Python pickle" EXPORT},
    {MAGIC(0, "\x89HDF"), "an HDF5 file, such as a Keras model" EXPORT},
    {MAGIC(0, "\x1F\x8B"), "a gzip archive" UNPACK},
    {MAGIC(257, "ustar"), "a tar archive" UNPACK},
    {MAGIC(0, "\x89PNG"), "a PNG image"},
    {MAGIC(0, "\xFF\xD8\xFF"), "a JPEG image"},
    {MAGIC(0, "%PDF"), "a PDF document"},
    {MAGIC(0, "\177ELF"), "a program"},
};

static const char *describe_text(const uint8_t *head, size_t length)
{
    const uint8_t *first = NULL;
    for (size_t i = 0; i < length; i++) {
        if (head[i] < ' ' && head[i] != '\t' && head[i] != '\n' && head[i] != '\r')
            return NULL;
        if (!first && head[i] > ' ' && head[i] < 0x80)
            first = &head[i];
    }
    if (first && *first == '<')
        return "a web page; download the file itself, not the page that shows it";
    return first && *first == '{' ? "JSON text" : "a text file";
}

void refuse_foreign(struct reading *reading, const uint8_t *head, size_t length)
{
    static const char pointer[] = "version https://git-lfs";
    if (memmem(head, MIN(length, sizeof pointer + 8), pointer, sizeof pointer - 1))
        reading_fail(reading, ACCEL_ERROR_INPUT, "lfs_pointer",
                     "a Git LFS pointer, not the model itself; fetch it with 'git lfs pull'");

    const char *what = NULL;
    for (const struct signature *s = signatures; s < signatures + LENGTH(signatures) && !what; s++)
        if (s->offset + s->length <= length && !memcmp(head + s->offset, s->bytes, s->length))
            what = s->what;
    if (what || (what = describe_text(head, length)))
        reading_fail(reading, ACCEL_ERROR_INPUT, "unsupported_format",
                     "not an ONNX model: it is %s", what);
}
