/* Takes the place of malloc for the whole process, so that Jansson's and libc's calls fail too. */
#pragma once

#include <stdbool.h>

enum scarcity {
    PLENTY,
    ONE_FAILS, /* the first allocation that has not failed since scarcity_reset */
    ALL_FAIL,  /* that one, and all after it */
};

/* Unless `each_in_turn`, allocations of one size, caller and depth of stack count as one. */
void scarcity_reset(bool each_in_turn);
void scarcity_begin(enum scarcity scarcity);
/* Returns whether an allocation has failed. */
bool scarcity_end(void);

/* 0 under ASan, which finds leaks itself. */
long blocks_in_use(void);
