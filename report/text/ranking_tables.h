/* The tables of a ranking, as text. */
#ifndef REPORT_TEXT_RANKING_TABLES_H
#define REPORT_TEXT_RANKING_TABLES_H

#include "core/ranking.h"
#include "report/writer.h"

extern const char *const conversion_titles[];

/* The file's name, or its whole path where another variant has the same name. */
const char *variant_name(const struct accel_ranking *ranking, const struct candidate *candidate);

/* What it takes beyond the file and the runtime, for a table's last column. */
/* Two columns that share `width`, since a weight format is longer than a precision. */
struct label show_pair(const char *left, const char *right, int width);
/* In a few words, why it is only an offer. */
const char *show_withheld(const struct candidate *candidate);
struct label show_needs(const struct accel_ranking *ranking, const struct candidate *candidate);

/* Returns how many rows it left out. */
size_t put_table(struct page *page, const struct accel_ranking *ranking, bool whole);
void put_rejected(struct page *page, const struct accel_ranking *ranking);
void put_breakdown(struct page *page, const struct candidate *choice);

#endif
