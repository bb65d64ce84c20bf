/* Writes protocol buffers. A message that is zeroed is empty. */
#pragma once

#include "base/base.h"

struct message {
    uint8_t *data; /* for free() */
    size_t size, capacity;
    bool lacks_memory; /* so some of it is missing */
};

/* Returns where the bytes went, or NULL. With a NULL `data` they are zeros. */
void *message_append(struct message *to, const void *data, size_t size);
void message_put_number(struct message *to, int field, int64_t value);
void message_put_float(struct message *to, int field, float value);
void *message_put_bytes(struct message *to, int field, const void *data, size_t size);
void message_put_string(struct message *to, int field, const char *text);
/* This frees the inner message. */
void message_put(struct message *to, int field, struct message inner);
