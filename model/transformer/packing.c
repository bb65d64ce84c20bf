#include "model/transformer/packing.h"

#include "base/text.h"
#include "model/files.h"

#include <math.h>
#include <string.h>

/* NVIDIA's ModelOpt writes its settings here, and not into the config. */
#define SIDECAR "hf_quant_config.json"
/* These fill whole integers with weights, and keep the scales in other tensors. */
#define PLAIN_METHODS "gptq,awq,fp8,fbgemm_fp8,mxfp4,modelopt,compressed-tensors,bitsandbytes"

static double number_in(const struct json *json, const char *key)
{
    return json_number_or(json_get(json, key), 0);
}

/* Where the bits are stated: compressed-tensors and HQQ keep them further in. */
static const struct json *scheme_of(const struct json *settings)
{
    const struct json *first_group = json_first_member(json_get(settings, "config_groups"));
    const struct json *inner =
        first_group ? json_get(first_group, "weights")
                    : json_get(json_get(settings, "quant_config"), "weight_quant_params");
    return inner ? inner : settings;
}

double packing_stated_bits(const struct json *scheme)
{
    const double bits = config_hint(&(struct config){.json = scheme}, "bits,num_bits,nbits,w_bit");
    return bits >= 1 && bits <= 16 ? bits : 0;
}

/* Others have the bits in the name of a method or a type, such as nvfp4 or int4_weight_only.
 * Returns 0 if they do not. */
static double bits_of(const struct json *settings, const char *kind)
{
    const struct json *type = config_find(&(struct config){.json = settings}, "weights,quant_type");
    const char *name =
        json_text(type) ? json_text(type) : config_text(json_first_member(type), "_type");
    const char *digit = strpbrk(name, "248") ? strpbrk(name, "248") : strpbrk(kind, "48");
    if (packing_stated_bits(scheme_of(settings)))
        return packing_stated_bits(scheme_of(settings));
    if (config_is_set(json_get(settings, "load_in_4bit")) || strchr(name, '4'))
        return 4;
    return digit ? *digit - '0'
           : list_has("bitsandbytes,eetq", kind) ||
                   config_is_set(json_get(settings, "load_in_8bit"))
               ? 8
           : strcmp(kind, "bitnet") == 0 ? 2
                                         : 0;
}

static const struct json *settings_of(const struct config *config, const struct json *outer)
{
    struct reading *reading = config->reading;
    const struct json *own = json_get(outer, "quantization_config"),
                      *nested = json_get(config->json, "quantization_config");
    if (json_is(own, JSON_TYPE_OBJECT) ||
        !(json_is_given(nested) || files_have(reading, SIDECAR)) ||
        reading_counts_as_results1(reading))
        return own;
    if (json_is_given(nested))
        return nested;
    files_switch(reading, SIDECAR);
    const struct json *sidecar = reading_json(reading, 0, reading->size);
    reading->part = NULL;
    return json_get(sidecar, "quantization") ? json_get(sidecar, "quantization") : sidecar;
}

/* The 4-bit floats have a scale of one byte, MLX has an offset beside each scale, and bitsandbytes
 * has fp32 scales unless it quantizes those too. */
static double scale_bits(const struct json *settings, const char *kind, double value_bits)
{
    const double group = number_in(scheme_of(settings), "group_size");
    if (strcasestr(kind, "mxfp"))
        return 8.0 / 32;
    if (strcasestr(kind, "nvfp4"))
        return 8.0 / 16;
    if (strcmp(kind, "bitsandbytes") == 0 && value_bits == 4)
        return config_is_set(json_get(settings, "bnb_4bit_use_double_quant")) ? 8.0 / 64
                                                                              : 32.0 / 64;
    return group >= 1 ? (strcmp(kind, "mlx") == 0 ? 32 : 16) / group : 0;
}

struct weight_packing packing_of(const struct config *config, const struct json *outer)
{
    const struct json *mlx = json_get(outer, "quantization");
    const bool is_mlx = json_get(mlx, "bits");
    const struct json *settings = is_mlx ? mlx : settings_of(config, outer);
    if (!json_is(settings, JSON_TYPE_OBJECT))
        return (struct weight_packing){0};
    const char *algorithm = config_text(settings, "quant_algo"),
               *format = config_text(settings, "format");
    const char *stated = is_mlx ? "mlx" : config_text(settings, "quant_method"),
               *method = stated[0]      ? stated
                         : algorithm[0] ? "modelopt"
                                        : "quantized";
    const char *kind = algorithm[0] ? algorithm : strstr(format, "fp4") ? format : method;
    const double stated_bits = bits_of(settings, kind), value_bits = stated_bits ? stated_bits : 8;
    return (struct weight_packing){
        .method = method,
        .settings = settings,
        .value_bits = value_bits,
        .bits = value_bits + scale_bits(settings, kind, value_bits),
        .knows_bits = stated_bits,
        .is_uniform = stated_bits && list_has(PLAIN_METHODS, method) &&
                      !config_is_set(json_get(settings, "dynamic")) &&
                      json_member_count(json_get(settings, "config_groups")) < 2,
        .is_mlx = is_mlx,
        .only_experts = strcmp(method, "mxfp4") == 0 && config_experts(config)};
}

struct sizing {
    const struct weight_packing *packing;
    enum precision precision;
    struct packed_size size;
};

static void size_weight(struct weight *weight, void *context)
{
    struct sizing *sizing = context;
    const struct weight_packing *packing = sizing->packing;
    const bool is_packed = weight->packed_share;
    weight->precision = sizing->precision;
    weight->bytes = round(weight->elements * (is_packed ? weight->packed_share * packing->bits / 8
                                                        : precision_bytes[sizing->precision]));
    if (weight->tied)
        return;
    sizing->size.packed_elements += round(weight->packed_share * weight->elements);
    sizing->size.other_bytes += is_packed ? 0 : weight->bytes;
}

struct packed_size packing_apply(const struct weight_packing *packing, struct transformer *plan)
{
    struct sizing sizing = {.packing = packing, .precision = plan->precision};
    plan_visit(plan, size_weight, &sizing);
    return sizing.size;
}
