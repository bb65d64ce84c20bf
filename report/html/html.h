/* The parts that every page has. A page has no script, and loads nothing. */
#pragma once

#include "core/roofline.h"
#include "report/report.h"
#include "report/writer.h"

/* As put, but every %s is cleaned and escaped, so only the format can hold markup. It knows %s, %d,
 * %% and doubles, which it writes with one decimal at most for %g. */
PRINTF(2) void html_put(struct writer *out, const char *format, ...);

/* `model` may be NULL. */
void html_open(struct writer *out, const char *model, const struct accel_profile *machine);
char *html_close(struct writer *out);

void html_open_section(struct writer *out, const char *title, const char *caption);
void html_close_section(struct writer *out);
/* One of a <dl class="tiles">. */
void html_put_tile(struct writer *out, const char *name, const char *value, const char *detail);
/* One of a <div class="bars">; `share` is of the full length. */
void html_put_bar(struct writer *out, const char *name, double share, const char *value);
/* From 0 to 100, even for NAN. */
double html_percent(double part, double whole);

/* In html_style.c. */
extern const char html_style[];

/* In devices_html.c. `chosen` may be NULL. */
void html_put_devices(struct writer *out, const struct accel_profile *profile,
                      report_runtimes_fn *list_runtimes, const struct candidate *chosen);

/* In roofline_html.c. `without_dots` says why a device has only its roofs. */
void html_put_rooflines(struct writer *out, const struct roofline *rooflines, size_t count,
                        const char *no_points_note);

/* In fleet_html.c. */
void html_put_fleet(struct writer *out, const struct accel_ranking *ranking);

/* In candidates_html.c. */
void html_put_candidates(struct writer *out, const struct accel_ranking *ranking);
void html_put_race(struct writer *out, const struct accel_ranking *ranking);
/* "gpu1, CUDA, fp32" */
struct label html_show_candidate(const struct candidate *candidate);

/* Leaves only the file's name of each model's path, with a number where two have the same. */
void html_redact_folders(const struct accel_ranking *ranking, char *text, size_t size);
