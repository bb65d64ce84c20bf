/* Protocol Buffers' wire format, read in place: what is not asked for is never touched. */
#pragma once

#include "model/reading.h"

enum wire_type { WIRE_VARINT, WIRE_FIXED64, WIRE_BYTES, WIRE_FIXED32 = 5 };

/* A range of the file that is still to be read. */
struct wire {
    struct reading *reading;
    uint64_t at, end;
    bool whole_file;
};

struct wire_field {
    uint64_t number;
    enum wire_type type;
    uint64_t value;   /* of a varint */
    struct wire body; /* the value's bytes, whatever its type */
};

bool wire_next(struct wire *message, struct wire_field *field);
uint64_t wire_varint(struct wire *wire);
/* A little-endian number of 1 to 8 bytes. */
uint64_t wire_fixed(struct wire *wire, size_t bytes);
/* The body of a field that must be a message or a string. */
struct wire wire_body(const struct wire_field *field);
/* Refuses a string of WINDOW_BYTES or more. */
const char *wire_string(const struct wire_field *field);

noreturn void wire_damaged(const struct wire *wire, const char *problem);
