/* From each runtime's documentation, December 2026. */
#include "select/support/support.h"

#include "base/text.h"
#include "select/runtimes.h"

static const struct {
    const struct runtime *runtime;
    const char *vendors, *name; /* no vendors stands for all the others */
} backends[] = {
    {&executorch, "Qualcomm", "QnnPartitioner"},
    {&executorch, "MediaTek", "NeuropilotPartitioner"},
    {&executorch, "Samsung", "EnnPartitioner"},
    {&executorch, "Intel", "OpenvinoPartitioner"},
    {&onnxruntime, "Qualcomm", "QNNExecutionProvider"},
    {&onnxruntime, "Intel", "OpenVINOExecutionProvider"},
    {&onnxruntime, "AMD", "VitisAIExecutionProvider"},
    {&litert, "Qualcomm,MediaTek,Google", "kLiteRtHwAcceleratorNpu"},
    {&llama_cpp, "Qualcomm", "--device HTP0"},
    {&executorch, NULL, "if there is one"},
    {&onnxruntime, NULL, "if there is one"},
    {&litert, NULL, "if there is one"},
};

const char *vendor_backend(enum runtime_id runtime, const struct device *device)
{
    if (device->kind != KIND_NPU)
        return NULL;
    const struct chip chip = chip_of(device);
    FOR_EACH(backend, backends, LENGTH(backends))
        if (backend->runtime == runtimes[runtime] &&
            (!backend->vendors || list_has(backend->vendors, chip.vendor)))
            return backend->name;
    return NULL;
}
