#include "model/tflite/flatbuffer.h"

#include <inttypes.h>

static int64_t signed_at(struct reading *reading, uint64_t at, size_t bytes)
{
    uint64_t sign = (uint64_t)1 << (8 * bytes - 1);
    return (int64_t)((reading_scattered_number(reading, at, bytes) ^ sign) - sign);
}

static uint64_t follow(struct reading *reading, uint64_t at)
{
    uint64_t distance = reading_scattered_number(reading, at, 4);
    if (!distance)
        reading_fail_damaged(reading, at, "an offset points at itself");
    if (at + distance + 4 > reading->size)
        reading_fail(reading, ACCEL_ERROR_INPUT, REASON_TRUNCATED_FILE,
                     "truncated or damaged: it has %" PRIu64
                     " bytes, and the offset at byte %" PRIu64 " points to byte %" PRIu64,
                     reading->size, at, at + distance);
    return at + distance;
}

/* The list of fields is copied, since tables share it and it may lie far from them. */
static struct flat_table table_from(struct reading *reading, uint64_t pointer)
{
    struct flat_table table = {.reading = reading, .at = follow(reading, pointer), .fields = {0}};
    int64_t list = (int64_t)table.at - signed_at(reading, table.at, 4);
    if (list < 0)
        reading_fail_damaged(reading, table.at, "a table's list of fields is before the file");
    uint64_t list_bytes = reading_scattered_number(reading, list, 2);
    if (list_bytes < 4 || list_bytes % 2)
        reading_fail_damaged(reading, table.at, "a table has no valid list of fields");
    for (size_t i = 0; i < MIN(list_bytes / 2 - 2, FLAT_FIELDS); i++)
        table.fields[i] = (uint16_t)reading_scattered_number(reading, list + 4 + 2 * i, 2);
    return table;
}

struct flat_table flat_root(struct reading *reading)
{
    return table_from(reading, 0);
}

int64_t flat_number(const struct flat_table *table, int field, size_t bytes, int64_t otherwise)
{
    return table->fields[field] ? signed_at(table->reading, table->at + table->fields[field], bytes)
                                : otherwise;
}

struct flat_table flat_table(const struct flat_table *table, int field)
{
    return table->fields[field] ? table_from(table->reading, table->at + table->fields[field])
                                : (struct flat_table){.reading = table->reading};
}

struct flat_vector flat_vector(const struct flat_table *table, int field, size_t item_bytes)
{
    struct flat_vector vector = {.reading = table->reading, .item_bytes = item_bytes};
    if (table->fields[field]) {
        vector.at = follow(table->reading, table->at + table->fields[field]) + 4;
        vector.count = reading_scattered_number(table->reading, vector.at - 4, 4);
        reading_require(table->reading, vector.at, (uint64_t)vector.count * item_bytes);
    }
    return vector;
}

const char *flat_text(const struct flat_table *table, int field)
{
    struct flat_vector text = flat_vector(table, field, 1);
    return reading_text(table->reading, text.at, MIN(text.count, FLAT_TEXT_BYTES));
}

int64_t flat_number_at(struct flat_vector vector, size_t index)
{
    return signed_at(vector.reading, vector.at + index * vector.item_bytes, vector.item_bytes);
}

struct flat_table flat_table_at(struct flat_vector vector, size_t index)
{
    return table_from(vector.reading, vector.at + index * vector.item_bytes);
}

size_t flat_index(struct flat_vector vector, int64_t index, const struct flat_table *from,
                  const char *what)
{
    if (index < 0 || (uint64_t)index >= vector.count)
        reading_fail_damaged(from->reading, from->at, "it refers to %s %" PRId64 ", of %zu", what,
                             index, vector.count);
    return (size_t)index;
}
