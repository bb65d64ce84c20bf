/* A dynamic dimension of channels or features cannot take any size: the first weights fix it. */
#include "base/text.h"
#include "model/onnx/call.h"

#include <string.h>

/* Looked for only near the start, so that many inputs cost little. */
enum { SEARCHED = 64, MAX_HOPS = 3 };

static const struct onnx_node *first_user(const struct onnx_graph *graph, const char *name)
{
    FOR_EACH(node, graph->nodes, MIN(graph->node_count, SEARCHED))
        if (node->inputs.count && node->outputs.count && strcmp(node->inputs.names[0], name) == 0 &&
            strcmp(node->op, "Shape") != 0)
            return node;
    return NULL;
}

static const struct tensor *weights_of(const struct onnx_graph *graph, const struct onnx_node *node)
{
    FOR_EACH(initializer, graph->initializers, MIN(graph->initializer_count, SEARCHED * SEARCHED))
        if (node->inputs.count > 1 && strcmp(initializer->name, node->inputs.names[1]) == 0)
            return initializer->tensor->shape.rank >= 2 ? initializer->tensor : NULL;
    return NULL;
}

static double number_of(const struct onnx_node *node, const char *name, size_t index,
                        double otherwise)
{
    const struct onnx_attribute *found = onnx_node_attr(node, name);
    return found && index < found->count ? found->numbers[index] : otherwise;
}

void onnx_imply_axis(struct reading *reading, const struct onnx_graph *graph,
                     struct declared_shape *input)
{
    int source[MAX_RANK], rank = input->rank; /* the input's axis that each axis was */
    bool any_dynamic = false;
    for (int axis = 0; axis < rank; axis++) {
        source[axis] = axis;
        any_dynamic |= axis && input->dims[axis] == UNKNOWN;
    }
    const struct onnx_node *node = any_dynamic ? first_user(graph, input->name) : NULL;
    for (int hop = 0; hop < MAX_HOPS && node && list_has("Cast,Identity,Transpose", node->op);
         hop++) {
        int before[MAX_RANK];
        memcpy(before, source, sizeof source);
        for (int axis = 0; axis < rank && strcmp(node->op, "Transpose") == 0; axis++)
            source[axis] =
                before[MAX(shape_axis(number_of(node, "perm", axis, rank - 1 - axis), rank), 0)];
        node = first_user(graph, node->outputs.names[0]);
    }

    reading_spend(reading, node ? MIN(graph->initializer_count, SEARCHED * SEARCHED) : 0);
    const struct tensor *weights = node ? weights_of(graph, node) : NULL;
    if (weights && strcmp(node->op, "Conv") == 0) {
        double size = tensor_dim(weights, 1) * number_of(node, "group", 0, 1);
        input->implied_axis = source[1];
        input->implied_size = size >= 1 && size <= (double)MAX_DIM ? (int64_t)size : 0;
    } else if (weights && list_has("MatMul,Gemm", node->op)) {
        input->implied_axis = source[rank - 1];
        input->implied_size =
            (int64_t)tensor_dim(weights, number_of(node, "transB", 0, 0) ? -1 : -2);
    }
}
