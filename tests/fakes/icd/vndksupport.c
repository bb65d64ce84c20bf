/* Android's way into the vendor's libraries, which lie in this one's folder sphal/. */
#include "base/text.h"
#include "tests/fakes/icd/script.h"

#include <dlfcn.h>
#include <string.h>

void *android_load_sphal_library(const char *name, int flags);

void *android_load_sphal_library(const char *name, int flags)
{
    Dl_info self;
    char path[PATH_BYTES];
    dladdr((void *)&script, &self);
    const int folder = (int)(strrchr(self.dli_fname, '/') - self.dli_fname);
    return dlopen(SET_TEXT(path, "%.*s/sphal/%s", folder, self.dli_fname, name), flags);
}
