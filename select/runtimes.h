/* What runtimes can do, as data: a file each in runtimes/. Nothing there names a model or a
 * device. */
#ifndef SELECT_RUNTIMES_H
#define SELECT_RUNTIMES_H

#include "core/profile.h"
#include "select/cost/coefficients.h"

enum { EVERY = 0x7FFFFFFF, FLOATS = BIT(FP32) | BIT(FP16) | BIT(BF16) };

#define TORCH_FORMATS "pt2,pytorch,safetensors"
#define TORCH_MODELS TORCH_FORMATS ",config"

/* `x` is a tensor, a tuple of them, or a mapping such as a tokenizer returns. */
#define TORCH_ARGUMENTS                                                                            \
    "args, kwargs = ((), {**x}) if hasattr(x, \"keys\") else (x if type(x) is tuple else (x,), "   \
    "{})\n"
#define TORCH_NAMES "# model is in eval mode, and x is a typical input.\n" TORCH_ARGUMENTS
#define TORCH_MOVE(to)                                                                             \
    "def move(t): return t.to(" to ")\n"                                                           \
    "if hasattr(x, \"keys\"): x = type(x)({k: move(x[k]) for k in x})\n"                           \
    "else: x = move(x) if torch.is_tensor(x) else tuple(map(move, x))"
/* It leaves ids alone. */
#define TORCH_CAST(device) TORCH_MOVE(device ", torch.$dtype if t.is_floating_point() else None")
/* With a `quantizer`, it leaves `model` as a graph that quantizes and dequantizes. */
#define PT2E_IMPORT                                                                                \
    "from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e\n"
/* The quantizer fails on unused results; and without strict, on a layer that is called twice, as
 * ResNet's ReLU is. */
#define PT2E_STEPS                                                                                 \
    "model = torch.export.export(model, args, kwargs, strict=True).module()\n"                     \
    "model.graph.eliminate_dead_code()\n"                                                          \
    "model = prepare_pt2e(model, quantizer)\n"                                                     \
    "model(*args, **kwargs)  # Repeat this with more inputs, to calibrate it well.\n"              \
    "model = convert_pt2e(model)"

/* Operators that leave most devices, in ONNX's and PyTorch's words. */
#define DATA_DEPENDENT_OPERATORS "NonMaxSuppression,NonZero,Unique,nms,masked_select"
#define RECURRENT_OPERATORS "LSTM,GRU,RNN,rnn_tanh,rnn_relu"

/* Which operators a device gets; the CPU runs the rest, and those that we do not know. */
struct operator_support {
    const char *supported;   /* all of them, for a file in the runtime's own format; or NULL */
    const char *unsupported; /* otherwise */
    int max_partitions;      /* the largest runs of accepted operators; 0 for all */
};

/* How an engine that cannot be told which GPU to take picks one. */
enum { PICKS_AS_TOLD, PICKS_LARGEST, PICKS_DAWNS_FIRST };

/* One way in which a runtime uses an API. The templates' variables are in settings.c. */
struct execution_provider {
    unsigned apis, precisions;
    unsigned switch_from;  /* the precisions of files from which a setting reaches it */
    bool dynamic;          /* for int8: quantized as it runs */
    bool either_int8;      /* dynamic or not */
    bool native_only;      /* refuses a precision that the device only emulates */
    bool sees_portability; /* asks the Vulkan loader for its portability drivers too */
    bool symmetric_only;   /* reads only int8 in the QDQ format, with zero points of 0 */
    bool multi_gpu;        /* puts a model on all of its GPUs, unless it is given one */
    int picks;
    const struct cost_coefficients *coefficients;
    const struct operator_support *operators; /* NULL if nothing falls back */
    double startup_ms, base_memory_bytes;
    const char *targets, *vendors; /* lists, where not all are supported */
    const char *min_api_version;   /* of the API */
    /* A file or folder that shows an add-on to be installed, from a folder of Python packages. NULL
     * where `needs` is one of the runtime's ordinary builds. */
    const char *add_on;
    const char *needs, *settings, *snippet;
    const char *training_settings, *training_snippet; /* NULL if it cannot train so */
};

struct exporter {
    const char *formats;
    /* For a message. It names the tool in words where a command would change the user's files.
     * Doctor prints those for TORCH_MODELS that have a recipe as code. */
    const char *how;
    const char
        *recipe; /* a template that makes $exported, with `usual_file`'s extension; or NULL */
};

struct runtime {
    const char *title, *formats;
    const struct execution_provider *providers; /* the first that fits counts */
    size_t provider_count;
    bool trains;
    bool casts;                 /* from any float to any other, as a switch */
    bool language_models_only;  /* it is for language models, and the others are not */
    bool unmaintained;          /* no longer maintained */
    bool calibrates_main_graph; /* its static quantizer leaves subgraphs in floats */
    double load_gbytes_per_s;   /* of weights, at start-up */
    const char *default_file;   /* what its lines call a model that the user is assumed to have */
    /* The tool's name, for a message; and the template that runs it, if there is one. */
    const char *how_to_convert[ACCEL_CONVERSION_INT8_DYNAMIC + 1];
    const char *recipes[ACCEL_CONVERSION_INT8_DYNAMIC + 1];
    const char *requantize_recipe; /* the recipe for a format that --weights names; may be NULL */
    struct exporter exporters[3];
};

#define PROVIDERS(array) .providers = (array), .provider_count = LENGTH(array)

extern const struct runtime any_runtime, onnxruntime, pytorch, litert, llama_cpp, executorch, ncnn,
    mace;

/* XNNPACK serves both LiteRT and ExecuTorch. */
extern const struct cost_coefficients xnnpack, xnnpack_static, xnnpack_dynamic;

/* ALL_RUNTIMES is a word too, and has no runtime. */
enum { ANY_RUNTIME, RUNTIME_COUNT = 8, ALL_RUNTIMES = RUNTIME_COUNT };

extern const char *const runtime_words[];
extern const struct runtime *const runtimes[RUNTIME_COUNT];

/* NULL if the runtime cannot do that. */
const struct execution_provider *runtime_provider_for_api(int runtime, enum accel_api api);
const struct execution_provider *runtime_find_provider(int runtime, const struct device *device,
                                                       const struct route *route,
                                                       enum precision precision, bool dynamic);
/* False, with the reason if that is not NULL, where the runtime cannot use the route. */
bool runtime_can_use(int runtime, const struct device *device, const struct route *route,
                     struct reason *why_not);
/* The set of precisions in which cuBLAS's or rocBLAS's scores decide the runtime's speed. It is
 * empty for other APIs. The runtime `any` has them all, since it takes whatever is fastest. */
unsigned runtime_library_precisions(int runtime, enum accel_api api);
/* Whether that set has any. */
bool runtime_calls_library(int runtime, enum accel_api api);
bool runtime_can_run(int runtime, const struct accel_workload *workload);
/* The runtime `any` trains only where some real one does. */
bool runtime_can_train(int runtime, enum accel_api api);

/* The one that reads such files; NULL for a format that has no file to run. */
const char *runtime_for_format(const char *format);
/* The variants' own, or ALL_RUNTIMES if they differ in that. */
int runtime_of(struct accel_workload *const *variants, size_t count);
/* How such a file gets into the runtime; NULL if no way is known. */
const struct exporter *runtime_find_exporter(const struct runtime *runtime, const char *format);
/* Its `way`, or NULL. */
const char *runtime_how_to_export(int runtime, const char *format);

/* The maintained runtimes that can use the route, as "a, b" or "a, 3 more"; empty if none can. */
void runtimes_for_route(const struct device *device, const struct route *route, char *list,
                        size_t size);

#endif
