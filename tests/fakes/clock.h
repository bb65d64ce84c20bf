#pragma once

#include "os/os.h"

#include <dlfcn.h>

void fake_clock_pass(double seconds);

/* Lets so much time pass: quickly where clock.c has been preloaded, and otherwise by sleeping. */
static inline void fake_wait(double seconds)
{
    __typeof__(fake_clock_pass) *pass = dlsym(RTLD_DEFAULT, "fake_clock_pass");
    (pass ? pass : os_sleep)(seconds);
}
