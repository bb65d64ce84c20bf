/* The tables of a ranking, as text. */
#pragma once

#include "core/ranking.h"
#include "report/writer.h"

/* The file's name, or its whole path where another variant has the same name. */
const char *describe_variant(const struct accel_ranking *ranking,
                             const struct candidate *candidate);

/* What it takes beyond the file and the runtime, for a table's last column. */
/* Two columns that share `width`, since a weight format is longer than a precision. */
struct label text_show_pair(const char *left, const char *right, int width);
/* In a few words, why it is only an offer. */
const char *describe_withheld(const struct candidate *candidate);
/* What sets a race's tuned candidate apart from the one that it was made from. */
struct label describe_tuning(const struct candidate *candidate);
struct label describe_needs(const struct accel_ranking *ranking, const struct candidate *candidate);

/* Returns how many rows it left out. */
size_t text_put_ranked(struct writer *out, const struct accel_ranking *ranking, bool whole);
void text_put_rejected(struct writer *out, const struct accel_ranking *ranking);
void text_put_breakdown(struct writer *out, const struct candidate *choice);
