#include "tests/support/onnx_text.h"

#include "base/text.h"
#include "model/graph/fold.h"
#include "runners/protobuf.h"
#include "tests/support/support.h"

#include <ctype.h>

const char small_network[] = "input x fp32 batch,32,56,56; weight a fp32 64,32,3,3;"
                             "weight b fp32 64,64,3,3; weight c fp32 64,10;"
                             "p = Conv x a pads=1,1,1,1; q = Relu p; r = Conv q b pads=1,1,1,1;"
                             "s = GlobalAveragePool r; t = Flatten s; y = MatMul t c; output y;";

enum { MAX_WORDS = 32 };

/* Ends the piece at the next of `ends` outside braces, and moves *text past it. */
static char *next_piece(char **text, const char *ends)
{
    char *start = *text + strspn(*text, " \n;"), *at = start;
    for (int depth = 0; *at && (depth || !strchr(ends, *at)); at++)
        depth += (*at == '{') - (*at == '}');
    *text = at + (*at != '\0');
    *at = '\0';
    return *start ? start : NULL;
}

static char *inside_braces(char *text)
{
    *strrchr(text, '}') = '\0';
    return text + 1;
}

static int type_named(const char *name)
{
    for (int type = 1; type <= DTYPE_INT4; type++)
        if (name && strcmp(dtype_info(type)->name, name) == 0)
            return type;
    fail_msg("no type %s", name ? name : "");
}

static struct message declaration(char **words)
{
    struct message info = {0}, type = {0}, tensor = {0}, shape = {0};
    message_put_string(&info, 1, words[1]);
    if (!words[2])
        return info;
    message_put_number(&tensor, 1, type_named(words[2]));
    const char *list = words[3] && strcmp(words[3], "-") != 0 ? words[3] : "";
    for (char item[64]; list_next(&list, item, sizeof item);) {
        struct message dim = {0};
        if (isdigit(item[0]))
            message_put_number(&dim, 1, strtoll(item, NULL, 10));
        else if (item[0] != '?')
            message_put_string(&dim, 2, item);
        message_put(&shape, 1, dim);
    }
    if (words[3])
        message_put_bytes(&tensor, 2, shape.data, shape.size);
    free(shape.data);
    message_put(&type, 1, tensor);
    message_put(&info, 2, type);
    return info;
}

static struct message initializer(char **words)
{
    struct message tensor = {0};
    int type = type_named(words[2]);
    double bytes = dtype_info(type)->bits / 8.0;
    char item[64];
    for (const char *list = words[3]; list_next(&list, item, sizeof item) && item[0] != '-';) {
        message_put_number(&tensor, 1, strtoll(item, NULL, 10));
        bytes *= strtod(item, NULL);
    }
    message_put_number(&tensor, 2, type);
    message_put_string(&tensor, 8, words[1]);
    for (const char *list = words[4]; list_next(&list, item, sizeof item);) {
        if (type == DTYPE_FP32)
            message_put_float(&tensor, 4, strtof(item, NULL));
        else
            message_put_number(&tensor, type == DTYPE_INT64 ? 7 : 5, strtoll(item, NULL, 10));
    }
    if (words[0][0] == 'w')
        message_put_bytes(&tensor, 9, NULL, (size_t)bytes);
    if (words[0][0] == 'e')
        message_put_number(&tensor, 14, 1);
    return tensor;
}

static struct message sparse_initializer(char **words)
{
    struct message result = {0};
    message_put(&result, 1, initializer((char *[]){"const", words[1], words[2], "1", "1"}));
    message_put(&result, 2, initializer((char *[]){"const", "", "int64", "1", "0"}));
    const char *list = words[3];
    for (char item[64]; list_next(&list, item, sizeof item);)
        message_put_number(&result, 3, strtoll(item, NULL, 10));
    return result;
}

static void put_statements(char *text, struct message *graph, int node_field,
                           struct message *model);

static struct message attribute(char *word)
{
    struct message result = {0}, graph = {0};
    char *value = strchr(word, '='), item[64];
    *value++ = '\0';
    message_put_string(&result, 1, word);
    if (*value == '{') {
        put_statements(inside_braces(value), &graph, 1, NULL);
        message_put(&result, 6, graph);
    } else if (*value == '@') {
        message_put_string(&result, 21, value + 1);
    } else if (!isdigit(*value) && *value != '-') {
        message_put_string(&result, 4, value);
    } else {
        for (const char *list = value; list_next(&list, item, sizeof item);) {
            if (strchr(item, '.'))
                message_put_float(&result, 7, strtof(item, NULL));
            else
                message_put_number(&result, 8, strtoll(item, NULL, 10));
        }
    }
    return result;
}

static void put_names(struct message *to, int field, const char *list)
{
    for (char item[64]; list_next(&list, item, sizeof item);)
        message_put_string(to, field, strcmp(item, "_") == 0 ? "" : item);
}

static void put_operator(struct message *to, int name_field, int domain_field, int overload_field,
                         char *word)
{
    char *colon = strchr(word, ':'), *slash = strchr(word, '/');
    if (slash) {
        message_put_string(to, overload_field, slash + 1);
        *slash = '\0';
    }
    message_put_string(to, name_field, colon ? colon + 1 : word);
    if (colon)
        message_put_bytes(to, domain_field, word, colon - word);
}

static struct message node(char **words)
{
    struct message result = {0};
    put_names(&result, 2, words[0]);
    put_operator(&result, 4, 7, 8, words[2]);
    for (char **word = words + 3; *word; word++) {
        if (strchr(*word, '='))
            message_put(&result, 5, attribute(*word));
        else
            put_names(&result, 1, *word);
    }
    return result;
}

static struct message function(char **words)
{
    struct message result = {0};
    put_operator(&result, 1, 10, 13, words[1]);
    put_names(&result, 4, words[2]);
    put_names(&result, 5, words[3]);
    put_statements(inside_braces(words[4]), &result, 7, NULL);
    return result;
}

static void put_statements(char *text, struct message *graph, int node_field, struct message *model)
{
    for (char *statement; (statement = next_piece(&text, ";"));) {
        char *words[MAX_WORDS + 1] = {0};
        for (int i = 0; i < MAX_WORDS && (words[i] = next_piece(&statement, " \n"));)
            i++;
        const char *first = words[0];
        if (!first || !words[1])
            fail_msg("a statement is too short");
        if (words[2] && strcmp(words[1], "=") == 0)
            message_put(graph, node_field, node(words));
        else if (list_has("input,output,hint", first))
            message_put(graph,
                        first[0] == 'i'   ? 11
                        : first[0] == 'o' ? 12
                                          : 13,
                        declaration(words));
        else if (list_has("weight,external,const", first))
            message_put(graph, 5, initializer(words));
        else if (strcmp(first, "sparse") == 0)
            message_put(graph, 15, sparse_initializer(words));
        else if (model && words[4] && strcmp(first, "function") == 0)
            message_put(model, 25, function(words));
        else if (strcmp(first, "opset") != 0)
            fail_msg("no statement %s", first);
    }
}

struct accel_model onnx_model(const char *text)
{
    static struct message model;
    struct message graph = {0}, opset = {0}, functions = {0};
    model.size = 0;
    put_statements(formatted("%s", text), &graph, 1, &functions);
    message_put_number(&opset, 2, starts_with(text, "opset") ? strtol(text + 5, NULL, 10) : 18);
    message_put_number(&model, 1, 8);
    message_put(&model, 7, graph);
    message_append(&model, functions.data, functions.size);
    free(functions.data);
    message_put(&model, 8, opset);
    return (struct accel_model){"model.onnx", model.data, model.size};
}

char *onnx_file(const char *name, const char *text)
{
    struct accel_model model = onnx_model(text);
    return write_bytes(name, model.data, model.bytes);
}
