/* Einstein summation, as ONNX and PyTorch spell it. */
#include "model/graph/op.h"

#include <string.h>

/* An implicit result has its letters in this order. */
static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
enum { LETTERS = sizeof letters - 1 };

#define LABEL(index) ((uint64_t)1 << (index))

/* The label of each axis. The axes of "..." are counted from the last. */
struct einsum_term {
    int labels[MAX_RANK], count;
};

/* Reads up to ',' or '-'. The term must have `rank` axes; if that is UNKNOWN, "..." has `dots`. */
static bool parse_term(const char **text, int rank, int *dots, struct einsum_term *term)
{
    const size_t length = strcspn(*text, ",-");
    int named = 0;
    for (size_t i = 0; i < length; i++)
        named += strchr(letters, (*text)[i]) != NULL;
    int own_dots = !memchr(*text, '.', length) ? 0 : rank == UNKNOWN ? *dots : rank - named;
    if (own_dots < 0 || named + own_dots > MAX_RANK)
        return false;
    *dots = MAX(*dots, own_dots);
    term->count = 0;
    for (const char *end = *text + length; *text < end; ++*text) {
        const char *letter = strchr(letters, **text);
        if (letter)
            term->labels[term->count++] = (int)(letter - letters);
        while (**text == '.' && own_dots)
            term->labels[term->count++] = LETTERS + --own_dots;
    }
    return rank == UNKNOWN || term->count == rank;
}

/* Without "->", the result has the axes of "...", and then the letters that occur once. */
static bool imply_result(const int uses[EINSUM_LABELS], int dots, struct einsum_term *term)
{
    for (term->count = 0; term->count < dots; term->count++)
        term->labels[term->count] = LETTERS + dots - 1 - term->count;
    for (int label = 0; label < LETTERS; label++) {
        if (uses[label] == 1 && term->count == MAX_RANK)
            return false;
        if (uses[label] == 1)
            term->labels[term->count++] = label;
    }
    return true;
}

bool einsum_parse(const struct op *op, const char *equation, struct einsum *einsum)
{
    int uses[EINSUM_LABELS] = {0}, dots = 0;
    struct einsum_term term;
    if (op->in.count > EINSUM_OPERANDS)
        reading_fail_limit(op->reading, "operands of an einsum", EINSUM_OPERANDS);
    *einsum = (struct einsum){0};
    for (size_t i = 0; i < op->in.count; i++, equation += *equation == ',') {
        const struct shape *shape = &op->in.at[i]->shape;
        if (!parse_term(&equation, shape->rank, &dots, &term))
            return false;
        for (int axis = 0; axis < term.count; axis++) {
            const int label = term.labels[axis];
            if (!uses[label]++ || einsum->sizes[label] == 1)
                einsum->sizes[label] = shape->dims[axis];
            einsum->terms[i] |= shape->dims[axis] == 1 ? 0 : LABEL(label);
        }
    }
    const char *result = strncmp(equation, "->", 2) == 0 ? equation + 2 : NULL;
    if (result ? !parse_term(&result, UNKNOWN, &dots, &term) : !imply_result(uses, dots, &term))
        return false;
    for (int axis = 0; axis < term.count; axis++) {
        einsum->result |= LABEL(term.labels[axis]);
        shape_push(&einsum->shape, einsum->sizes[term.labels[axis]]);
    }
    return true;
}

double einsum_size(const struct einsum *einsum, uint64_t labels)
{
    double size = 1;
    for (int label = 0; label < EINSUM_LABELS; label++)
        size *= labels & LABEL(label) ? einsum->sizes[label] : 1;
    return size;
}

struct layer einsum_contract(struct op *op, const struct einsum *einsum)
{
    struct layer layer = layer_elementwise(LAYER_REDUCE, 0);
    uint64_t left = einsum->terms[0];
    for (size_t i = 1; i < op->in.count; i++) {
        uint64_t kept = einsum->result;
        for (size_t later = i + 1; later < op->in.count; later++)
            kept |= einsum->terms[later];
        const uint64_t right = einsum->terms[i], summed = left & right & ~kept;
        layer = summed ? layer_matmul(einsum_size(einsum, left & right & kept),
                                      einsum_size(einsum, left & ~right & kept),
                                      einsum_size(einsum, ~left & right & kept),
                                      einsum_size(einsum, summed))
                       : layer_elementwise(LAYER_ELEMENTWISE,
                                           einsum_size(einsum, (left | right) & kept));
        const struct part_inputs pair = {.left = i == 1 ? op->in.at[0] : NULL,
                                         .right = op->in.at[i]};
        if (op->in.count > 2)
            op_add_part(op, layer, pair);
        left = (left | right) & kept;
    }
    return layer;
}
