/* The parts that every page has. A page has no script, and loads nothing. */
#ifndef REPORT_HTML_HTML_H
#define REPORT_HTML_HTML_H

#include "core/roofline.h"
#include "report/report.h"
#include "report/writer.h"

/* As put, but every %s is cleaned and escaped, so only the format can hold markup. It knows %s, %d,
 * %% and doubles, which it writes with one decimal at most for %g. */
PRINTF(2) void put_html(struct page *page, const char *format, ...);

/* `model` may be NULL. */
void html_open(struct page *page, const char *model, const struct accel_profile *machine);
char *html_close(struct page *page);

void open_section(struct page *page, const char *title, const char *caption);
void close_section(struct page *page);
/* One of a <dl class="tiles">. */
void put_tile(struct page *page, const char *name, const char *value, const char *detail);
/* One of a <div class="bars">; `share` is of the full length. */
void put_bar_row(struct page *page, const char *name, double share, const char *value);
/* From 0 to 100, even for NAN. */
double percent_of(double part, double whole);

/* In html_style.c. */
extern const char html_style[];

/* In devices_html.c. `chosen` may be NULL. */
void put_devices(struct page *page, const struct accel_profile *profile, users_fn *users,
                 const struct candidate *chosen);

/* In roofline_html.c. `without_dots` says why a device has only its roofs. */
void put_rooflines(struct page *page, const struct roofline *rooflines, size_t count,
                   const char *without_dots);

/* In fleet_html.c. */
void put_hosts(struct page *page, const struct accel_ranking *ranking);

/* In candidates_html.c. */
void put_candidates(struct page *page, const struct accel_ranking *ranking);
void put_race(struct page *page, const struct accel_ranking *ranking);
/* "gpu1, CUDA, fp32" */
struct label show_candidate(const struct candidate *candidate);

/* Leaves only the file's name of each model's path, with a number where two have the same. */
void hide_folders(const struct accel_ranking *ranking, char *text, size_t size);

#endif
