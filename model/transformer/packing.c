#include "model/transformer/packing.h"

#include "model/transformer/config.h"

#include <math.h>
#include <string.h>

enum { SCALE_BITS = 16 };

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

static double bits_of(const struct json *scheme, const char *method)
{
    static const char *const keys[] = {"bits", "num_bits", "nbits", "w_bit"};
    FOR_EACH(key, keys, LENGTH(keys))
        if (number_in(scheme, *key) >= 1 && number_in(scheme, *key) <= 16)
            return number_in(scheme, *key);
    return json_is(json_get(scheme, "load_in_4bit"), JSON_TYPE_TRUE) || strchr(method, '4') ? 4 : 8;
}

struct weight_packing packing_of(const struct json *config)
{
    const struct json *mlx = json_get(config, "quantization");
    const bool is_mlx = json_get(mlx, "bits");
    const struct json *settings = is_mlx ? mlx : json_get(config, "quantization_config");
    if (!json_is(settings, JSON_TYPE_OBJECT))
        return (struct weight_packing){0};
    const char *method = is_mlx ? "mlx" : config_text(settings, "quant_method");
    const struct json *scheme = scheme_of(settings);
    const double group = number_in(scheme, "group_size");
    /* MLX has an offset as wide as each scale. */
    const double scales = group >= 1 ? SCALE_BITS * (is_mlx ? 2 : 1) / group : 0;
    return (struct weight_packing){.method = method[0] ? method : "quantized",
                                   .bits = bits_of(scheme, method) + scales,
                                   .is_mlx = is_mlx};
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
    const bool in_block = weight->role >= ROLE_ATTENTION_IN && weight->role <= ROLE_DOWN;
    const bool is_packed =
        packing->method && (packing->is_mlx ? weight->role != ROLE_SMALL : in_block);
    weight->precision = sizing->precision;
    weight->bytes = round(weight->elements *
                          (is_packed ? packing->bits / 8 : precision_bytes[sizing->precision]));
    if (weight->tied)
        return;
    sizing->size.packed_elements += is_packed ? weight->elements : 0;
    sizing->size.other_bytes += is_packed ? 0 : weight->bytes;
}

struct packed_size packing_apply(const struct weight_packing *packing, struct transformer *plan)
{
    struct sizing sizing = {.packing = packing, .precision = plan->precision};
    plan_visit(plan, size_weight, &sizing);
    return sizing.size;
}
