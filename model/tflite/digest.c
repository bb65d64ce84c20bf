#include "model/digest.h"

#include "model/tflite/call.h"
#include "model/tflite/schema.h"

static void mix_numbers(const struct flat_table *table, int field)
{
    const struct flat_vector numbers = flat_vector(table, field, 4);
    reading_spend(table->reading, sizeof *table + numbers.count * 4);
    hash_mix_number(&table->reading->digest, (int64_t)numbers.count);
    for (size_t i = 0; i < numbers.count; i++)
        hash_mix_number(&table->reading->digest, flat_number_at(numbers, i));
}

/* The number of scales tells quantization by channel from quantization by tensor. */
static void mix_tensor(const struct flat_table *tensor)
{
    uint64_t *hash = &tensor->reading->digest;
    const struct flat_table quantization = flat_table(tensor, TENSOR_QUANTIZATION);
    mix_numbers(tensor, TENSOR_SHAPE);
    hash_mix_number(hash, flat_number(tensor, TENSOR_TYPE, 1, 0));
    hash_mix_number(hash, (int64_t)flat_vector(&quantization, QUANTIZATION_SCALES, 4).count);
    hash_mix_number(hash, tensor->fields[TENSOR_SPARSITY] != 0);
}

static void mix_operator(const struct flat_table *step, struct flat_vector codes)
{
    uint64_t *hash = &step->reading->digest;
    const struct flat_table code = flat_table_at(
        codes, flat_index(codes, flat_number(step, OPERATOR_CODE, 4, 0), step, "operator code"));
    const int64_t old = flat_number(&code, CODE_OLD_BUILTIN, 1, 0),
                  builtin = flat_number(&code, CODE_BUILTIN, 4, 0);
    hash_mix_number(hash, MAX(old, builtin));
    if (MAX(old, builtin) == BUILTIN_CUSTOM)
        hash_mix_text(hash, flat_text(&code, CODE_CUSTOM));
    mix_numbers(step, OPERATOR_INPUTS);
    mix_numbers(step, OPERATOR_OUTPUTS);
}

void tflite_digest(const struct tflite_walk *walk)
{
    for (size_t i = 0; i < walk->subgraphs.count; i++) {
        const struct flat_table subgraph = flat_table_at(walk->subgraphs, i);
        const struct flat_vector tensors = flat_vector(&subgraph, SUBGRAPH_TENSORS, 4),
                                 operators = flat_vector(&subgraph, SUBGRAPH_OPERATORS, 4);
        mix_numbers(&subgraph, SUBGRAPH_INPUTS);
        for (size_t j = 0; j < tensors.count; j++) {
            const struct flat_table tensor = flat_table_at(tensors, j);
            mix_tensor(&tensor);
        }
        for (size_t j = 0; j < operators.count; j++) {
            const struct flat_table step = flat_table_at(operators, j);
            mix_operator(&step, walk->codes);
        }
    }
}
