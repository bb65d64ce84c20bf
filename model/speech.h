/* Speech models: how long a synthesizer's utterance is, and how much audio one run covers. */
#pragma once

#include "model/reading.h"

/* Returns the length of a sequence that the model's data decides. That is the one in the options,
 * or else a default, which the workload then states as an assumption. */
double speech_data_length(struct reading *reading, double otherwise);
/* Sets the workload's audio_seconds, once it has its inputs and outputs. */
void speech_finish(struct reading *reading);
