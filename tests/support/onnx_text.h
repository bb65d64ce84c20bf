/* Writes ONNX files from a few words of text. Statements end with ';', and words with a space.
 *
 *   opset 17;
 *   input x fp32 batch,3,?,224;      "-" is a scalar, and no shape at all an unknown rank
 *   weight w fp32 8,3,3,3;           zeros in the file
 *   external w fp32 8,3,3,3;         in another file, which is not there
 *   sparse w fp32 8,4;               with one element that is not zero
 *   const s int64 2 0,-1;            type, shape and values
 *   y,z = com.microsoft:Op x _ w pads=1,1 alpha=0.5 mode=same axis=@outer body={ ... };
 *   output y;   output y fp32 1,8;   hint y fp32 1,8;
 *   function domain:Name in,in out,out { ... };   Name/overload, here and in a call
 */
#pragma once

#include "accel_probe.h"

/* The bytes last until the next call. */
struct accel_model onnx_model(const char *text);
/* Returns the scratch path. */
char *onnx_file(const char *name, const char *text);

/* A small convolutional network with a free batch axis, as such text. */
extern const char small_network[];
