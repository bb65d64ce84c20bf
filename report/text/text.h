/* What an answer adds for a language model, for training, and for weights without a graph. */
#ifndef REPORT_TEXT_TEXT_H
#define REPORT_TEXT_TEXT_H

#include "core/ranking.h"
#include "report/writer.h"

/* Each puts nothing where it does not apply. */
/* "It would fit with --weights q4_k_m.", or nothing if no way is known. */
void put_ways_to_fit(struct page *page, const struct accel_ranking *ranking,
                     const struct candidate *candidate);
/* Indents each line. `lines` may be NULL. */
void put_code(struct page *page, const char *lines);
void put_lines_to_paste(struct page *page, const struct candidate *choice);
void put_way_to_runtime(struct page *page, const struct candidate *other);
void put_language_advice(struct page *page, const struct accel_ranking *ranking);
void put_training_advice(struct page *page, const struct accel_ranking *ranking);

void put_way_to_graph(struct page *page);

#endif
