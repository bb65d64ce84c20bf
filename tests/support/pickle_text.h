/* Pickles and PyTorch files, written from a notation in which each word is an opcode:
 *   12  'text  @callable  >3 (put)  <3 (get)  #80 (a byte)  and any other character as itself
 *   T2x3=key  a float tensor and its storage; T2x3=key:HalfStorage for another type */
#pragma once

#include "base/base.h"

/* Each lasts until the next call. */
struct accel_model pickle_bare(const char *text);
struct accel_model pickle_legacy(const char *text);
/* `constants` may be NULL. */
struct accel_model pickle_archive(const char *text, const char *constants);
