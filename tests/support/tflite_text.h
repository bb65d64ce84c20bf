/* TFLite files from a line of text. Statements end with ';':
 *
 *   input x:fp32:?,8            '?' is a dynamic dimension, '*' an unknown rank, nothing a scalar
 *   FULLY_CONNECTED x w:int8:4,8 - > y:fp32:?,4 @2=1
 *   output y
 *   graph                       begins the next subgraph
 *   signature KEY SUBGRAPH
 *
 * An operator is a builtin's name, a number or a custom code. An input that it declares is stored,
 * and may end in :sparse, :variable, :external, :far (at FAR_OFFSET), :short, :empty or :shared (in
 * the buffer of the one before). [1,2] and (1) are int32 constants, and '-' is left out. @2=1 sets
 * field 2 of the options; @2=[1] and @2={1} are vectors of 32 and 64 bits. */
#pragma once

#include "accel_probe.h"

#define FAR_OFFSET ((int64_t)5 << 30)

/* Valid until the next call. */
struct accel_model tflite_model(const char *text);
