/* Runs one operator: its rule, a guess if that fails, and then the layer that it amounts to. */
#include "model/onnx/call.h"

#include "base/text.h"
#include "model/graph/builder.h"
#include "model/onnx/rules.h"

#include <math.h>
#include <string.h>

const struct tensor *input(const struct onnx_call *call, size_t index)
{
    static const struct tensor absent = {.absent = true, .constant = true, .layer = UNKNOWN};
    return index < call->in_count ? call->in[index] : &absent;
}

struct tensor *output(struct onnx_call *call, size_t index)
{
    return index < MAX(call->out_count, 1) ? call->out[index] : tensor_new(call->reading);
}

const struct onnx_attribute *onnx_node_attr(const struct onnx_node *node, const char *name)
{
    for (size_t i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0)
            return &node->attributes[i];
    return NULL;
}

const struct onnx_attribute *onnx_attr(const struct onnx_call *call, const char *name)
{
    const struct onnx_attribute *found = onnx_node_attr(call->node, name);
    if (!found || !found->reference || !call->scope->caller)
        return found;
    reading_spend(call->reading,
                  call->scope->caller->node->attribute_count * strlen(found->reference));
    const struct onnx_attribute *passed = onnx_attr(call->scope->caller, found->reference);
    return passed ? passed : onnx_node_attr(&call->scope->function->signature, found->reference);
}

double onnx_attr_number(const struct onnx_call *call, const char *name, double otherwise)
{
    const struct onnx_attribute *found = onnx_attr(call, name);
    /* Writers of proto3 leave a zero out. */
    return !found ? otherwise : found->count ? found->numbers[0] : 0;
}

bool onnx_attr_is(const struct onnx_call *call, const char *name, const char *text)
{
    const struct onnx_attribute *found = onnx_attr(call, name);
    return found && found->text && strcmp(found->text, text) == 0;
}

int onnx_attr_type(const struct onnx_call *call, const char *name, int otherwise)
{
    double type = onnx_attr_number(call, name, 0);
    return type >= 1 && type <= 255 ? (int)type : otherwise;
}

struct onnx_numbers onnx_numbers(const struct onnx_call *call, const char *name, size_t input_index)
{
    const struct onnx_attribute *found = name ? onnx_attr(call, name) : NULL;
    const struct tensor *tensor = input(call, input_index);
    if (found)
        return (struct onnx_numbers){found->numbers, found->count, true,
                                     found->count == found->total};
    double count = tensor_elements(tensor);
    if (count == 0)
        return (struct onnx_numbers){.given = !tensor->absent, .known = true};
    struct onnx_numbers list = {tensor->values, (size_t)fmin(count, MAX_VALUES), true,
                                tensor->values};
    for (size_t i = 0; i < list.count && list.known; i++)
        list.known = !isnan(list.at[i]);
    return list;
}

double numbers_at(struct onnx_numbers numbers, size_t index, double otherwise)
{
    return index >= numbers.count ? otherwise : numbers.at ? numbers.at[index] : NAN;
}

int axis_in(double axis, int rank)
{
    return axis >= -rank && axis < rank ? (int)floor(axis) + (axis < 0 ? rank : 0) : UNKNOWN;
}

int onnx_attr_axis(const struct onnx_call *call, double otherwise, int rank)
{
    return axis_in(onnx_attr_number(call, "axis", otherwise), rank);
}

static const char *name_of(const struct onnx_call *call)
{
    const struct onnx_node *node = call->node;
    return node->name[0] || !node->outputs.count ? node->name : node->outputs.names[0];
}

static bool any_input_guessed(const struct onnx_call *call)
{
    for (size_t i = 0; i < call->in_count; i++)
        if (call->in[i]->guessed)
            return true;
    return false;
}

/* Only the first of a chain of guesses is worth a warning. */
static void mark_guessed(struct onnx_call *call, enum reason_code code, const char *problem)
{
    struct accel_workload *workload = call->reading->workload;
    if (!any_input_guessed(call) && !notes_have(&workload->warnings, code))
        notes_add(&workload->warnings, code, "%.60s '%.80s': %s", call->node->op, name_of(call),
                  problem);
    workload->guessed = true;
    for (size_t i = 0; i < call->out_count; i++)
        call->out[i]->guessed = true;
}

bool insert_axis(struct tensor *tensor, double place, double size)
{
    int axis = axis_in(place, tensor->rank + 1);
    if (axis == UNKNOWN || !tensor_push_dim(tensor, size))
        return false;
    memmove(tensor->dims + axis + 1, tensor->dims + axis,
            (tensor->rank - 1 - axis) * sizeof *tensor->dims);
    return tensor_set_dim(tensor, axis, size);
}

bool onnx_window_states(struct onnx_call *call)
{
    const double window = onnx_attr_number(call, "state_window", 0);
    return !window || insert_axis(output(call, 1), 0, window);
}

bool onnx_guess(struct onnx_call *call)
{
    mark_guessed(call, REASON_DATA_DEPENDENT_SHAPE,
                 "its result's size depends on the data, so sizes from there on are guessed");
    return true;
}

bool onnx_mismatch(struct onnx_call *call)
{
    char problem[280] = "its inputs";
    for (size_t i = 0; i < MIN(call->in_count, 3); i++)
        ADD_TEXT(problem, "%s%.40s", i ? ", " : " (",
                 show_dims(call->in[i]->dims, call->in[i]->rank).text);
    ADD_TEXT(problem, "%s do not fit, so sizes from there on are guessed; try another %s or %s",
             call->in_count ? ")" : "", OPTION(call->reading->options, shapes),
             OPTION(call->reading->options, dims));
    mark_guessed(call, REASON_SHAPE_MISMATCH, problem);
    return true;
}

static void shape_like_first_input(struct onnx_call *call)
{
    for (size_t i = 0; i < MAX(call->out_count, 1); i++) {
        *call->out[i] =
            (struct tensor){.type = call->out[i]->type, .guessed = true, .layer = UNKNOWN};
        tensor_copy_shape(call->out[i], input(call, 0));
    }
    /* The rule may have left sizes that it had yet to check. */
    call->layer =
        (struct layer){.kind = layer_is_gemm(&call->layer) ? LAYER_UNKNOWN : call->layer.kind,
                       .groups = 1,
                       .repeats = 1};
    call->finished = false;
}

static bool lacks_small_integers(const struct onnx_call *call)
{
    for (size_t i = 1; i < call->in_count; i++)
        if (tensor_elements(call->in[i]) <= MAX_VALUES && !onnx_numbers(call, NULL, i).known &&
            (!call->in[i]->constant || !type_facts(call->in[i]->type)->is_float))
            return true;
    return false;
}

static void apply_rule(struct onnx_call *call)
{
    const struct onnx_node *node = call->node;
    if (call->row && call->row->rule(call))
        return;
    bool needs_data = !layer_is_gemm(&call->layer) && call->layer.kind != LAYER_ELEMENTWISE &&
                      lacks_small_integers(call);
    shape_like_first_input(call);
    if (!call->row) {
        call->reading->workload->guessed = true;
        notes_add(
            &call->reading->workload->warnings, REASON_UNKNOWN_OPERATOR,
            "unknown operator %.60s%s%.60s: guessed to be one pass over its data, with a result "
            "shaped as the file says, or else like its first input",
            node->domain, node->domain[0] ? "." : "", node->op);
    } else if (needs_data) {
        onnx_guess(call);
    } else {
        onnx_mismatch(call);
    }
}

/* Each stored tensor counts once, when something first uses it. Scales and shapes take up bytes
 * but are no parameters. */
static void count_stored(struct onnx_call *call, bool as_parameters)
{
    struct accel_workload *workload = call->reading->workload;
    struct onnx_walk *walk = call->scope->walk;
    for (size_t i = 0; i < call->in_count; i++) {
        struct tensor *tensor = call->in[i];
        if (!tensor->stored)
            continue;
        tensor->stored = false;
        workload->weight_bytes += tensor_bytes(tensor);
        if (!as_parameters || tensor->rank == 0 || tensor->type == TYPE_INT64 ||
            tensor->type == TYPE_BOOL)
            continue;
        workload->parameters += tensor_elements(tensor);
        if ((size_t)tensor->type < LENGTH(walk->elements_by_type))
            walk->elements_by_type[tensor->type] += tensor_elements(tensor);
    }
}

static struct tensor **pick_operands(const struct onnx_call *call, size_t *count)
{
    const char *operands = call->row->operands;
    struct tensor **picked = reading_alloc(call->reading, call->in_count, sizeof(struct tensor *));
    *count = 0;
    for (size_t i = 0; i < call->in_count; i++)
        if (strcmp(operands, EVERY_THIRD) == 0 ? i % 3 == 2
                                               : i < 10 && strchr(operands, (int)('0' + i)))
            picked[(*count)++] = call->in[i];
    return picked;
}

static int precision_of_type(int type)
{
    if (type == TYPE_FP16 || type == TYPE_BF16)
        return type == TYPE_FP16 ? FP16 : BF16;
    return type_facts(type)->is_float ? FP32 : UNKNOWN;
}

/* In a QDQ file, an operator runs in int8 when all its data comes straight from 8-bit codes. */
static int precision_of_inputs(const struct onnx_call *call)
{
    bool any_quantized = false, any_plain = false;
    int precision = UNKNOWN;
    for (size_t i = 0; i < call->in_count; i++) {
        const struct tensor *tensor = call->in[i];
        int own = precision_of_type(tensor->type);
        bool is_data = !tensor->constant || (layer_is_gemm(&call->layer) && i < 2);
        any_quantized |= tensor->quantized;
        any_plain |= own != UNKNOWN && is_data && !tensor->quantized;
        precision = precision == UNKNOWN ? own : precision;
    }
    if (call->layer.kind == LAYER_CONVERT)
        return UNKNOWN;
    return any_quantized && !any_plain ? INT8 : precision;
}

static void add_weights(struct layer *layer, const struct tensor *tensor)
{
    int type = tensor->stored_type ? tensor->stored_type : tensor->type;
    layer->weight_elements += tensor_elements(tensor);
    layer->weight_bytes += tensor_elements(tensor) * type_facts(type)->bits / 8;
}

static void add_layer(struct onnx_call *call, struct layer layer, bool integer_operator)
{
    int *inputs = reading_alloc(call->reading, call->in_count + 1, sizeof *inputs);
    if (call->last_layer != UNKNOWN)
        inputs[layer.input_count++] = call->last_layer;
    for (size_t i = 0; i < call->in_count && call->last_layer == UNKNOWN; i++)
        if (call->in[i]->layer != UNKNOWN)
            inputs[layer.input_count++] = call->in[i]->layer;
    layer.inputs = inputs;
    layer.name = name_of(call);
    layer.op = call->row ? call->row->name : reading_keep(call->reading, call->node->op);
    layer.repeats *= call->scope->repeats;
    layer.dynamic = integer_operator && call->row->arithmetic == INT8_DYNAMIC;
    layer.precision = integer_operator ? INT8 : precision_of_inputs(call);
    if (layer.precision == INT8 && !layer.dynamic)
        layer.output_bytes = layer.output_elements;
    call->last_layer = builder_add_layer(call->reading, &layer);
}

void add_part(struct onnx_call *call, struct part part)
{
    const bool quantized = call->row->arithmetic != AS_INPUTS;
    struct layer layer = {
        .kind = part.kind, .groups = 1, .repeats = part.repeats ? part.repeats : 1};
    layer.input_elements = layer.output_elements = part.groups * part.m * part.n;
    layer.output_bytes = layer.output_elements * type_facts(output(call, 0)->type)->bits / 8;
    if (layer_is_gemm(&layer)) {
        layer.groups = part.groups;
        layer.m = part.m;
        layer.n = part.n;
        layer.k = part.k;
        layer.input_elements = part.groups * part.k * (part.m + (part.weights ? 0 : part.n));
    }
    if (part.weights && part.weights->constant)
        add_weights(&layer, part.weights);
    add_layer(call, layer, quantized && part.weights);
    struct layer *added = &call->reading->workload->layers[call->last_layer];
    if (quantized && !part.weights)
        added->precision = FP32;
}

static void add_whole(struct onnx_call *call)
{
    struct layer layer = call->layer;
    for (size_t i = 0; i < call->in_count; i++) {
        const struct tensor *tensor = call->in[i];
        if (!tensor->constant)
            layer.input_elements += tensor_elements(tensor);
        else if (tensor->type != TYPE_INT64)
            add_weights(&layer, tensor);
    }
    for (size_t i = 0; i < call->out_count; i++) {
        layer.output_elements += tensor_elements(call->out[i]);
        layer.output_bytes += tensor_bytes(call->out[i]);
    }
    add_layer(call, layer, call->row && call->row->arithmetic != AS_INPUTS);
}

static void finish(struct onnx_call *call)
{
    const int kind = call->layer.kind;
    bool constant = true, guessed = any_input_guessed(call);
    for (size_t i = 0; i < call->in_count; i++)
        constant &= call->in[i]->constant;
    constant &= kind != LAYER_UNKNOWN && (!call->row || call->row->rule != onnx_random);
    /* Runtimes work constants out once, at start-up. Products count all the same, as they do in
     * other tools' totals. */
    if (call->last_layer == UNKNOWN && (!constant || layer_is_gemm(&call->layer)))
        add_whole(call);

    bool only_moves = kind >= LAYER_COPY && kind <= LAYER_VIEW && kind != LAYER_CONVERT;
    for (size_t i = 0; i < call->out_count; i++) {
        struct tensor *tensor = call->out[i];
        tensor->guessed |= guessed;
        tensor->constant = constant;
        tensor->layer = constant ? UNKNOWN : call->last_layer;
        if (constant && (only_moves || kind == LAYER_CONVERT) && input(call, 0)->type != TYPE_INT64)
            tensor->stored_type = input(call, 0)->stored_type;
        tensor->quantized =
            (call->row && call->row->arithmetic == INT8_STATIC) ||
            (input(call, 0)->quantized && (only_moves || type_facts(tensor->type)->bits == 8) &&
             tensor->type == input(call, 0)->type);
    }
}

void onnx_call_operator(struct onnx_call *call)
{
    const struct onnx_operator *row = call->row = onnx_find_operator(call->scope->walk, call->node);
    struct onnx_call whole = *call;
    if (row && row->operands)
        call->in = pick_operands(&whole, &call->in_count);
    call->layer =
        (struct layer){.kind = row ? row->kind : LAYER_UNKNOWN, .groups = 1, .repeats = 1};
    call->last_layer = UNKNOWN;
    for (size_t i = 0; i < MAX(call->out_count, 1); i++)
        call->out[i]->type = row && row->type ? row->type : input(call, 0)->type;

    apply_rule(call);
    bool scaled = row && (row->rule == onnx_quantize || row->rule == onnx_dequantize);
    if (scaled)
        call->in_count = MIN(call->in_count, 1);
    count_stored(call, true);
    count_stored(&whole, false);
    if (!call->finished)
        finish(call);
}
