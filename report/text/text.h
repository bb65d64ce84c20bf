/* What an answer adds for a language model, for training, and for weights without a graph. */
#pragma once

#include "core/fleet.h"
#include "core/profile.h"
#include "core/ranking.h"
#include "report/writer.h"

/* Each puts nothing where it does not apply. */
/* "It would fit with --weights q4_k_m.", or nothing if no way is known. */
void text_put_options_to_fit(struct writer *out, const struct accel_ranking *ranking,
                             const struct candidate *candidate);
/* Indents each line. `lines` may be NULL. */
void text_put_code(struct writer *out, const char *lines);
void put_snippet(struct writer *out, const struct candidate *choice);
void put_export_lines(struct writer *out, const struct candidate *other);
void put_language_advice(struct writer *out, const struct accel_ranking *ranking);
void put_training_advice(struct writer *out, const struct accel_ranking *ranking);

void text_put_graph_hint(struct writer *out);

/* In downloads.c. Returns whether there is such a table. */
bool text_put_downloads(struct writer *out, const struct accel_ranking *ranking);

/* In fleet.c. Returns how many machines went unnamed. */
size_t text_put_fleet(struct writer *out, const struct accel_ranking *ranking);

/* In peak_bars.c. */
void text_put_peak_bars(struct writer *out, const struct accel_profile *profile);
