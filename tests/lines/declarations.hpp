/* What the printed C++ uses of LiteRT and ONNX Runtime, whose headers are in no wheel. */
struct TfLiteDelegate {
};

struct GpuOptions {
    int is_precision_loss_allowed;
};
GpuOptions TfLiteGpuDelegateOptionsV2Default();
TfLiteDelegate *TfLiteGpuDelegateV2Create(const GpuOptions *options);

enum { TFLITE_XNNPACK_DELEGATE_FLAG_FORCE_FP16 = 4 };
struct XnnpackOptions {
    int num_threads;
    unsigned flags;
};
XnnpackOptions TfLiteXNNPackDelegateOptionsDefault();
TfLiteDelegate *TfLiteXNNPackDelegateCreate(const XnnpackOptions *options);

namespace tflite
{
struct StatefulNnApiDelegate {
    struct Options {
        const char *accelerator_name;
        bool allow_fp16;
    };
    explicit StatefulNnApiDelegate(Options options);
};
} // namespace tflite

extern struct OrtSessionOptions *options;
void OrtSessionOptionsAppendExecutionProvider_Nnapi(OrtSessionOptions *options, unsigned flags);
