/* The warnings and assumptions that go with a choice. */
#ifndef SELECT_WARNINGS_H
#define SELECT_WARNINGS_H

#include "select/candidates.h"

/* Before the candidates are listed, and after the choice is made. */
void warnings_add_for_input(struct accel_ranking *ranking, const struct rank_input *input);
void warnings_add_for_choice(struct accel_ranking *ranking, const struct rank_input *input);

#endif
