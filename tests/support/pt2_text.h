/* Builds .pt2 archives from a short text, a statement a line:
 *
 *     input x f32 s0@2,8                        sizes are numbers, or expression@example
 *     parameter w f32 4,8                       also buffer; "= NAME" after it ties the two
 *     y f32 s0@2,4 = aten.linear input=x weight=w
 *     output y
 *
 * An argument is a tensor's name, [a,list], a number, true, false, a 'string or a {graph}, which
 * names a block of statements between "graph NAME" and "end". "~" before a tensor's sizes reverses
 * its strides, and "range s0 2 64" bounds a symbol. In an expression, ";" stands for a comma. */
#pragma once

#include "tests/support/support.h"

/* The graph's record, as text that lasts until the group ends. */
char *pt2_json(const char *text);
/* Today's layout. Archives last until the next is made. */
struct accel_model pt2_model(const char *text);

struct pt2_record {
    const char *name, *text;
};

/* Ends at a record without a name. A wide archive has ZIP64's records. */
struct accel_model pt2_archive(const struct pt2_record *records, bool wide);
#define PT2_ARCHIVE(...) pt2_archive((struct pt2_record[]){__VA_ARGS__, {0}}, false)
