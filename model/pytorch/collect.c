#include "model/pytorch/collect.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { VALUE_EFFORT = 64 };

/* Where a value is. Passed by value, so leaving a level undoes it. */
struct tree_position {
    size_t name_length;
    int depth;
    bool nameless; /* in a list, where only its shape says what a tensor is */
    bool packed;   /* in a layer's packed state, whose inner structure is no part of a name */
};

static void walk(struct collector *collector, struct pickled *value, struct tree_position place);

static struct tree_position named(struct collector *collector, struct tree_position place,
                                  const char *part)
{
    const size_t room = sizeof collector->name - place.name_length;
    const size_t added = (size_t)snprintf(collector->name + place.name_length, room, "%s%s",
                                          place.name_length && *part ? "." : "", part);
    if (added >= room)
        reading_fail_limit(collector->reading, "bytes in a name", MAX_PICKLE_TEXT);
    place.name_length += added;
    return place;
}

/* Not inlined, so that its locals are not in every level of the walk. */
__attribute__((noinline)) static struct tree_position
numbered(struct collector *collector, struct tree_position place, int64_t number)
{
    char digits[24];
    return named(collector, place, SET_TEXT(digits, "%" PRId64, number));
}

/* False if `value` is no tensor. Not inlined, for the same reason. */
__attribute__((noinline)) static bool
take_tensor(struct collector *collector, const struct pickled *value, struct tree_position place)
{
    struct reading *reading = collector->reading;
    struct stored_tensors *tensors = collector->tensors;
    struct stored_tensor tensor;
    struct label identity;
    if (!rebuild_tensor(reading, value, &tensor, &identity))
        return false;
    /* Among nameless tensors, scalars and lists of integers are settings. */
    if (place.nameless &&
        (!tensor.shape.rank || (tensor.shape.rank == 1 && strstr(tensor.type, "int"))))
        return true;
    collector->found++;
    if (collector->counting)
        return true;

    named(collector, place, !place.nameless ? "" : tensor.shape.rank > 1 ? "weight" : "bias");
    tensor.name = reading_keep(reading, collector->name);
    tensor.tied = names_get(&collector->seen, identity.text);
    struct label *kept = reading_alloc(reading, 1, sizeof *kept);
    *kept = identity;
    names_put(reading, &collector->seen, kept->text, kept);
    *weights_add(reading, tensors) = tensor;
    return true;
}

static void walk_list(struct collector *collector, const struct pickled *list,
                      struct tree_position place)
{
    place.nameless = true;
    for (size_t i = 0; i < list->count; i++)
        walk(collector, list->items[i],
             place.packed ? place : numbered(collector, place, (int64_t)i));
}

static struct tree_position under_key(struct collector *collector, struct tree_position place,
                                      const struct pickled *key)
{
    place.nameless = place.packed = false;
    if (key->kind == PICKLED_INTEGER)
        return numbered(collector, place, key->number);
    place = named(collector, place, key->text);
    const char *pack = strstr(key->text, "_packed_params");
    if (pack) {
        place.name_length -= MIN(strlen(pack) + 1, place.name_length);
        place.packed = true;
    }
    return place;
}

/* An nn.Module says which tensors are its parameters. Of its buffers only the running mean is kept,
 * because it tells a batch norm from other norms. */
static void walk_module(struct collector *collector, const struct pickled *fields,
                        struct tree_position place)
{
    place.nameless = place.packed = false;
    walk(collector, pickled_entry(fields, "_parameters"), place);
    walk(collector, pickled_entry(pickled_entry(fields, "_buffers"), "running_mean"),
         named(collector, place, "running_mean"));
    walk(collector, pickled_entry(fields, "_modules"), place);
    place.packed = true;
    walk(collector, pickled_entry(fields, "_packed_params"), place);
    walk(collector, pickled_entry(fields, "param"), place); /* of a quantized recurrent layer */
}

static void walk(struct collector *collector, struct pickled *value, struct tree_position place)
{
    reading_spend(collector->reading, VALUE_EFFORT + place.name_length);
    /* Each container is entered once, which ends cycles and keeps shared parts from multiplying. */
    if (!value || value->visit == collector->visit || take_tensor(collector, value, place))
        return;
    value->visit = collector->visit;
    reading_spend(collector->reading, value->count * sizeof *value->items);
    if (++place.depth > MAX_NESTING)
        reading_fail_limit(collector->reading, "values inside each other", MAX_NESTING);

    if (value->kind == PICKLED_LIST) {
        walk_list(collector, value, place);
    } else if (pickled_entry(value, "_modules")) {
        walk_module(collector, value, place);
    } else if (!pickled_entry(value, "param_groups")) { /* an optimizer */
        for (size_t i = 0; i < value->count; i += 2)
            walk(collector, value->items[i + 1], under_key(collector, place, value->items[i]));
        place.packed = true;
        if (value->kind == PICKLED_OBJECT)
            walk(collector, value->state, place);
    }
}

static size_t walk_from(struct collector *collector, const struct pickled *key,
                        struct pickled *value)
{
    collector->visit++;
    collector->found = 0;
    const struct tree_position top = {0};
    walk(collector, value, key ? under_key(collector, top, key) : top);
    return collector->found;
}

bool collect_finds_any(struct collector *collector, struct pickled *value)
{
    collector->counting = true;
    return walk_from(collector, NULL, value);
}

void collect_tensors(struct collector *collector, const struct pickled *key, struct pickled *value)
{
    collector->counting = false;
    walk_from(collector, key, value);
}
