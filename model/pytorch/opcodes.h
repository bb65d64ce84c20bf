/* The opcodes of pickle protocols 2 to 5, by what each does to the stack. */
#pragma once

#include <stdint.h>

enum action {
    DO_REFUSE,
    DO_NOTHING,
    DO_STOP,
    DO_MARK,
    DO_DROP,
    DO_DUPLICATE,
    DO_OTHER,
    DO_OTHER_LINE,
    DO_INTEGER,
    DO_LONG,
    DO_TEXT,
    DO_BYTES,
    DO_GLOBAL,
    DO_STACK_GLOBAL,
    DO_LIST,
    DO_DICT,
    DO_APPEND,
    DO_SET,
    DO_CALL,
    DO_BUILD,
    DO_PERSISTENT,
    DO_PUT,
    DO_MEMOIZE,
    DO_GET,
};

enum { TO_MARK = -1 };

struct opcode {
    uint8_t action;
    uint8_t operand_bytes;
    short taken; /* values off the stack */
};

extern const struct opcode pickle_opcodes[256];
