/* The warnings and assumptions that go with a choice. */
#ifndef SELECT_WARNINGS_H
#define SELECT_WARNINGS_H

#include "select/candidates.h"

/* Before the candidates are listed, and after the choice is made. */
void remark_on_question(struct accel_ranking *ranking, const struct question *question);
void remark_on_choice(struct accel_ranking *ranking, const struct question *question);

#endif
