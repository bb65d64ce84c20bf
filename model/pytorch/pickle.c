#include "model/pytorch/pickle.h"

#include "base/text.h"
#include "model/pytorch/opcodes.h"

#include <string.h>

struct machine {
    struct reading *reading;
    uint64_t start, opcode_at, at, limit;
    struct pickled **stack; /* NULL is a mark */
    size_t depth, capacity;
    struct pickled **memo;
    size_t memo_count;
    struct pickled *other;
    struct pickle result;
};

/* Values that were popped, and last until the next push. */
struct taken {
    struct pickled **items;
    size_t count;
};

#define DAMAGED(machine, ...)                                                                      \
    reading_fail_damaged((machine)->reading, (machine)->opcode_at, __VA_ARGS__)
#define ADD_VALUE(machine, items, count)                                                           \
    (*(struct pickled **)READING_APPEND((machine)->reading, items, count))

/* Returns where the bytes start. */
static uint64_t skip(struct machine *machine, uint64_t bytes)
{
    reading_require(machine->reading, machine->at, bytes);
    if (bytes > machine->limit - machine->at)
        DAMAGED(machine, "the pickle runs past the end of its record");
    machine->at += bytes;
    return machine->at - bytes;
}

static uint64_t next_number(struct machine *machine, size_t bytes)
{
    return bytes ? reading_number(machine->reading, skip(machine, bytes), bytes) : 0;
}

static const char *next_line(struct machine *machine)
{
    const uint64_t start = machine->at;
    while (next_number(machine, 1) != '\n')
        if (machine->at - start > MAX_PICKLE_TEXT)
            DAMAGED(machine, "a name in the pickle has no end");
    return reading_text(machine->reading, start, machine->at - start - 1);
}

static void push(struct machine *machine, struct pickled *value)
{
    if (machine->depth == machine->capacity)
        READING_APPEND(machine->reading, machine->stack, machine->capacity);
    machine->stack[machine->depth++] = value;
}

static struct pickled *top(struct machine *machine)
{
    if (!machine->depth || !machine->stack[machine->depth - 1])
        DAMAGED(machine, "the pickle uses a value that it has not made");
    return machine->stack[machine->depth - 1];
}

static struct taken take(struct machine *machine, int wanted)
{
    size_t count = 0;
    for (; wanted == TO_MARK ? !machine->depth || machine->stack[machine->depth - 1]
                             : count < (size_t)wanted;
         count++) {
        top(machine);
        machine->depth--;
    }
    struct taken taken = {.items = machine->stack + machine->depth, .count = count};
    machine->depth -= wanted == TO_MARK;
    return taken;
}

static struct pickled *make(struct machine *machine, struct pickled value)
{
    struct pickled *copy = reading_alloc(machine->reading, 1, sizeof *copy);
    *copy = value;
    copy->offset = value.offset ? value.offset : machine->opcode_at;
    copy->text = value.text ? value.text : "";
    return copy;
}

static struct pickled *make_integer(struct machine *machine, uint64_t bits, size_t signed_bytes)
{
    if (signed_bytes && signed_bytes < sizeof bits && bits >> (8 * signed_bytes - 1))
        bits |= UINT64_MAX << 8 * signed_bytes;
    return make(machine, (struct pickled){.kind = PICKLED_INTEGER, .number = (int64_t)bits});
}

static struct pickled *make_long(struct machine *machine, uint64_t bytes)
{
    if (bytes <= sizeof(int64_t))
        return make_integer(machine, next_number(machine, bytes), bytes);
    skip(machine, bytes);
    return machine->other;
}

static struct pickled *make_string(struct machine *machine, uint64_t bytes, bool is_text)
{
    const uint64_t start = skip(machine, bytes);
    if (!is_text || bytes > MAX_PICKLE_TEXT)
        return make(machine, (struct pickled){
                                 .kind = PICKLED_BYTES, .offset = start, .number = (int64_t)bytes});
    const char *text = reading_text(machine->reading, start, bytes);
    return make(machine, (struct pickled){.kind = PICKLED_TEXT, .text = text});
}

static struct pickled *extend(struct machine *machine, struct pickled *whole, struct taken taken)
{
    for (size_t i = 0; i < taken.count; i++)
        ADD_VALUE(machine, whole->items, whole->count) = taken.items[i];
    return whole;
}

static struct pickled *set_items(struct machine *machine, struct pickled *dict, struct taken taken)
{
    if (taken.count % 2 || (dict->kind != PICKLED_DICT && dict->kind != PICKLED_OBJECT))
        DAMAGED(machine, "the pickle sets an item that cannot be set");
    return extend(machine, dict, taken);
}

static struct pickled *make_call(struct machine *machine, struct taken taken)
{
    if (!taken.count)
        DAMAGED(machine, "the pickle calls nothing");
    struct pickled *arguments = taken.count > 1 ? taken.items[1] : NULL;
    const char *constructor = taken.items[0]->text;
    /* TorchScript passes its lists and dicts through these. */
    if (list_has("restore_type_tag,build_tensorlist", constructor) && pickled_item(arguments, 0))
        return pickled_item(arguments, 0);
    if (strcmp(constructor, "OrderedDict") != 0)
        return make(
            machine,
            (struct pickled){.kind = PICKLED_OBJECT, .text = constructor, .arguments = arguments});

    /* Python 2 passed the items as a list of pairs. */
    struct pickled *dict = make(machine, (struct pickled){.kind = PICKLED_DICT}), *pair;
    for (size_t i = 0; (pair = pickled_item(pickled_item(arguments, 0), i)); i++) {
        if (pair->count != 2)
            DAMAGED(machine, "the pickle has a key without a value");
        extend(machine, dict, (struct taken){.items = pair->items, .count = 2});
    }
    return dict;
}

static void remember(struct machine *machine, uint64_t index)
{
    /* Writers count up, so an honest index is never far ahead of the bytes read. */
    if (index > machine->at - machine->start + UINT8_MAX)
        DAMAGED(machine, "the pickle numbers a value out of turn");
    while (machine->memo_count <= index)
        READING_APPEND(machine->reading, machine->memo, machine->memo_count);
    machine->memo[index] = top(machine);
}

static struct pickled *recall(struct machine *machine, uint64_t index)
{
    if (index >= machine->memo_count || !machine->memo[index])
        DAMAGED(machine, "the pickle refers to a value that it has not made");
    return machine->memo[index];
}

/* Returns the value to push, if there is one. */
static struct pickled *step(struct machine *machine, unsigned code)
{
    const struct opcode *opcode = &pickle_opcodes[code];
    const uint64_t operand = next_number(machine, opcode->operand_bytes);
    const struct taken taken = take(machine, opcode->taken);
    switch (opcode->action) {
    case DO_REFUSE:
        DAMAGED(machine, "0x%02X is no pickle opcode", code);
    case DO_STOP:
        return machine->result.root = taken.items[0];
    case DO_MARK:
        push(machine, NULL);
        return NULL;
    case DO_DUPLICATE:
        return top(machine);
    case DO_OTHER_LINE:
        next_line(machine);
        return machine->other;
    case DO_OTHER:
        return machine->other;
    case DO_INTEGER:
        return make_integer(machine, operand, sizeof(int32_t));
    case DO_LONG:
        return make_long(machine, operand);
    case DO_TEXT:
    case DO_BYTES:
        return make_string(machine, operand, opcode->action == DO_TEXT);
    case DO_GLOBAL:
        next_line(machine);
        return make(machine, (struct pickled){.kind = PICKLED_GLOBAL, .text = next_line(machine)});
    case DO_STACK_GLOBAL:
        return make(machine,
                    (struct pickled){.kind = PICKLED_GLOBAL, .text = taken.items[1]->text});
    case DO_LIST:
        return extend(machine, make(machine, (struct pickled){.kind = PICKLED_LIST}), taken);
    case DO_DICT:
        return set_items(machine, make(machine, (struct pickled){.kind = PICKLED_DICT}), taken);
    case DO_APPEND: /* what an object such as a deque holds is of no interest */
        if (top(machine)->kind == PICKLED_LIST)
            extend(machine, top(machine), taken);
        return NULL;
    case DO_SET:
        set_items(machine, top(machine), taken);
        return NULL;
    case DO_CALL:
        return make_call(machine, taken);
    case DO_BUILD:
        top(machine)->state = taken.items[0];
        return NULL;
    case DO_PERSISTENT:
        return ADD_VALUE(machine, machine->result.persistent, machine->result.persistent_count) =
                   make(machine,
                        (struct pickled){.kind = PICKLED_PERSISTENT, .arguments = taken.items[0]});
    case DO_PUT:
    case DO_MEMOIZE:
        remember(machine, opcode->action == DO_PUT ? operand : machine->memo_count);
        return NULL;
    case DO_GET:
        return recall(machine, operand);
    default:
        return NULL;
    }
}

struct pickle pickle_read(struct reading *reading, uint64_t start, uint64_t limit)
{
    struct machine machine = {.reading = reading, .start = start, .at = start, .limit = limit};
    machine.other = make(&machine, (struct pickled){.kind = PICKLED_OTHER});
    READING_APPEND(reading, machine.stack, machine.capacity);
    for (long steps = 0; !machine.result.root; steps++) {
        if (steps == MAX_PICKLE_STEPS)
            reading_fail_limit(reading, "opcodes in a pickle", MAX_PICKLE_STEPS);
        machine.opcode_at = machine.at;
        struct pickled *value = step(&machine, next_number(&machine, 1));
        if (value)
            push(&machine, value);
    }
    machine.result.end = machine.at;
    return machine.result;
}

struct pickled *pickled_item(const struct pickled *list, size_t index)
{
    return pickled_is(list, PICKLED_LIST) && index < list->count ? list->items[index] : NULL;
}

struct pickled *pickled_entry(const struct pickled *dict, const char *key)
{
    for (size_t i = 0; dict && dict->kind != PICKLED_LIST && i < dict->count; i += 2)
        if (strcmp(dict->items[i]->text, key) == 0)
            return dict->items[i + 1];
    return NULL;
}
