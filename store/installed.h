/* What is installed for the application: its runtimes' versions, and their add-ons. */
#ifndef STORE_INSTALLED_H
#define STORE_INSTALLED_H

#include "base/base.h"

/* Empty where the Python environment does not have the runtime. */
void installed_version(const char *runtime, char *version, size_t size);
/* `file` is an engine's add_on. A library counts too where the dynamic linker finds it. */
bool installed_add_on(const char *file);

#endif
