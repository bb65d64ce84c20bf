#include "model/onnx/wire.h"

#include <inttypes.h>
#include <string.h>

void wire_damaged(const struct wire *wire, const char *problem)
{
    reading_fail(wire->reading, ACCEL_ERROR_INPUT, REASON_DAMAGED_FILE,
                 "damaged, or not an ONNX model: %s at byte %" PRIu64, problem, wire->at);
}

static inline void require(const struct wire *wire, uint64_t bytes)
{
    if (bytes <= wire->end - wire->at)
        return;
    if (!wire->whole_file || bytes > (uint64_t)MAX_DIM)
        wire_damaged(wire, "a field overruns its message");
    reading_fail(wire->reading, ACCEL_ERROR_INPUT, REASON_TRUNCATED_FILE,
                 "truncated: it has %" PRIu64 " bytes and needs at least %" PRIu64
                 "; copy or download it again",
                 wire->end, wire->at + bytes);
}

static uint64_t long_varint(struct wire *wire)
{
    enum { LONGEST = 10 };
    size_t limit = MIN(wire->end - wire->at, LONGEST);
    const uint8_t *bytes = reading_bytes(wire->reading, wire->at, limit);
    uint64_t value = 0;
    for (size_t i = 0; i < limit; i++) {
        value |= (uint64_t)(bytes[i] & 0x7F) << 7 * i;
        if (bytes[i] < 0x80) {
            wire->at += i + 1;
            return value;
        }
    }
    require(wire, MIN(limit + 1, LONGEST));
    wire_damaged(wire, "an endless number");
}

/* Nearly every tag and length is one byte. */
static inline uint64_t varint(struct wire *wire)
{
    const uint8_t first = wire->at < wire->end ? *reading_bytes(wire->reading, wire->at, 1) : 0x80;
    if (first >= 0x80)
        return long_varint(wire);
    wire->at++;
    return first;
}

uint64_t wire_varint(struct wire *wire)
{
    return varint(wire);
}

uint64_t wire_fixed(struct wire *wire, size_t bytes)
{
    require(wire, bytes);
    const uint8_t *data = reading_bytes(wire->reading, wire->at, bytes);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes; i++)
        value |= (uint64_t)data[i] << 8 * i;
    wire->at += bytes;
    return value;
}

bool wire_next(struct wire *message, struct wire_field *field)
{
    if (message->at == message->end)
        return false;
    uint64_t tag = varint(message), start = message->at, length = 0;
    *field = (struct wire_field){.number = tag >> 3, .type = tag & 7};
    if (field->number == 0)
        wire_damaged(message, "a field without a number");
    if (field->type == WIRE_VARINT) {
        field->value = varint(message);
    } else if (field->type == WIRE_BYTES) {
        length = varint(message);
        start = message->at;
    } else if (field->type == WIRE_FIXED32 || field->type == WIRE_FIXED64) {
        length = field->type == WIRE_FIXED32 ? 4 : 8;
    } else {
        wire_damaged(message, "a field of no known type");
    }
    require(message, length);
    message->at += length;
    field->body = (struct wire){
        .reading = message->reading, .at = start, .end = message->at, .whole_file = false};
    return true;
}

struct wire wire_body(const struct wire_field *field)
{
    if (field->type != WIRE_BYTES)
        wire_damaged(&field->body, "a field of the wrong type");
    return field->body;
}

const char *wire_string(const struct wire_field *field)
{
    struct wire body = wire_body(field);
    if (body.end - body.at >= WINDOW_BYTES)
        reading_fail_limit(body.reading, "bytes in a name", WINDOW_BYTES - 1);
    size_t length = body.end - body.at;
    char *text = reading_alloc(body.reading, length + 1, 1);
    return memcpy(text, reading_bytes(body.reading, body.at, length), length);
}
