#include "runners/protobuf.h"

#include <stdlib.h>
#include <string.h>

enum wire_format { WIRE_AS_VARINT = 0, WIRE_WITH_LENGTH = 2, WIRE_IN_32_BITS = 5 };

void *message_append(struct message *to, const void *data, size_t size)
{
    if (to->size + size >= to->capacity) {
        const size_t capacity = 2 * (to->size + size) + 16;
        uint8_t *grown = realloc(to->data, capacity);
        if (!grown) {
            to->lacks_memory = true;
            return NULL;
        }
        to->data = grown;
        to->capacity = capacity;
    }
    uint8_t *place = to->data + to->size;
    to->size += size;
    return data ? memcpy(place, data, size) : memset(place, 0, size);
}

static void put_varint(struct message *to, uint64_t value)
{
    do
        message_append(to, &(uint8_t){(value & 0x7F) | (value > 0x7F ? 0x80 : 0)}, 1);
    while (value >>= 7);
}

void message_put_number(struct message *to, int field, int64_t value)
{
    put_varint(to, field << 3 | WIRE_AS_VARINT);
    put_varint(to, (uint64_t)value);
}

void message_put_float(struct message *to, int field, float value)
{
    put_varint(to, field << 3 | WIRE_IN_32_BITS);
    message_append(to, &value, sizeof value);
}

void *message_put_bytes(struct message *to, int field, const void *data, size_t size)
{
    put_varint(to, field << 3 | WIRE_WITH_LENGTH);
    put_varint(to, size);
    return message_append(to, data, size);
}

void message_put_string(struct message *to, int field, const char *text)
{
    message_put_bytes(to, field, text, strlen(text));
}

void message_put(struct message *to, int field, struct message inner)
{
    message_put_bytes(to, field, inner.data, inner.size);
    to->lacks_memory |= inner.lacks_memory;
    free(inner.data);
}
