#include "model/digest.h"

#include "model/onnx/graph.h"

/* Values in int64 are shapes and axes, so they belong to the graph. Other values are weights. */
static void mix_tensor(uint64_t *hash, const struct tensor *tensor)
{
    hash_mix_number(hash, tensor->type);
    hash_mix_shape(hash, &tensor->shape);
    if (tensor->type == DTYPE_INT64 && tensor->values && tensor_elements(tensor) <= MAX_RANK)
        hash_mix(hash, tensor->values, (size_t)tensor_elements(tensor) * sizeof *tensor->values);
}

static void mix_names(uint64_t *hash, struct onnx_names list)
{
    hash_mix_number(hash, (int64_t)list.count);
    FOR_EACH(name, list.names, list.count)
        hash_mix_text(hash, *name);
}

static void mix_graph(uint64_t *hash, const struct onnx_graph *graph);

static void mix_node(uint64_t *hash, const struct onnx_node *node)
{
    hash_mix_text(hash, node->domain);
    hash_mix_text(hash, node->op);
    mix_names(hash, node->inputs);
    mix_names(hash, node->outputs);
    FOR_EACH(attribute, node->attributes, node->attribute_count) {
        hash_mix_text(hash, attribute->name);
        hash_mix_text(hash, attribute->text ? attribute->text : "");
        hash_mix_number(hash, (int64_t)attribute->total);
        hash_mix(hash, attribute->numbers, attribute->count * sizeof *attribute->numbers);
        if (attribute->tensor)
            mix_tensor(hash, attribute->tensor);
        if (attribute->graph)
            mix_graph(hash, attribute->graph);
    }
}

static void mix_declarations(uint64_t *hash, struct onnx_value_infos list)
{
    for (size_t i = 0; i < list.count; i++) {
        const struct declared_shape *shape = &list.items[i]->shape;
        hash_mix_number(hash, list.items[i]->type);
        hash_mix(hash, shape->dims, (size_t)MAX(shape->rank, 0) * sizeof *shape->dims);
    }
}

static void mix_graph(uint64_t *hash, const struct onnx_graph *graph)
{
    FOR_EACH(node, graph->nodes, graph->node_count)
        mix_node(hash, node);
    FOR_EACH(initializer, graph->initializers, graph->initializer_count)
        mix_tensor(hash, initializer->tensor);
    mix_declarations(hash, graph->inputs);
    mix_declarations(hash, graph->outputs);
}

void onnx_digest(struct reading *reading, const struct onnx_file *file)
{
    hash_mix_number(&reading->digest, file->opset);
    mix_graph(&reading->digest, file->graph);
    FOR_EACH(function, file->functions, file->function_count) {
        mix_node(&reading->digest, &function->signature);
        mix_graph(&reading->digest, &function->body);
    }
}
