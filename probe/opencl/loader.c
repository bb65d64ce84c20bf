/* Desktops have the ICD loader. Phones and boards have only their maker's library. */
#include "os/library.h"
#include "probe/opencl/opencl.h"

#include <dlfcn.h>

struct opencl_search {
    struct opencl *cl;
    struct reason *reason;
    void *(*open)(const char *path, int flags);
};

static bool try_loading(void *context, const char *path)
{
    const struct opencl_search *search = context;
    void *library = search->open(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return false;
    /* The wrappers of Pixels and cars hand their functions out, once they are enabled. */
    void (*enable)(void) = dlsym(library, "enableOpenCL");
    void *(*find)(const char *name) = dlsym(library, "loadOpenCLPointer");
    const char *missing = NULL;
    if (enable)
        enable();
#define X(name)                                                                                    \
    search->cl->name = find ? find("cl" #name) : dlsym(library, "cl" #name);                       \
    missing = search->cl->name ? missing : "cl" #name;
    OPENCL_FUNCTIONS(X)
#undef X
    if (missing)
        reason_set(search->reason, REASON_NO_LOADER, "%.200s lacks %s", path, missing);
    return !missing;
}

/* A process that an app starts may see the vendor's libraries only through this call. */
static bool try_vendors_namespace(struct opencl_search *search)
{
    void *support = android_root() ? dlopen("libvndksupport.so", RTLD_NOW | RTLD_LOCAL) : NULL;
    search->open = support ? dlsym(support, "android_load_sphal_library") : NULL;
    const char *names = opencl_libraries();
    for (char name[32]; search->open && list_next(&names, name, sizeof name);)
        if (try_loading(search, name))
            return true;
    return false;
}

bool opencl_load(struct opencl *cl, struct reason *reason)
{
    struct reason failure = {.code = REASON_NO_LOADER,
                             .message = "its loader, " OPENCL_LOADER ", is not installed"};
    struct opencl_search search = {cl, &failure, dlopen};
    if (android_root())
        reason_set(&failure, REASON_NO_LOADER,
                   "the phone has no library for it that this process may load");
    if (try_loading(&search, OPENCL_LOADER) ||
        vendor_files_search(ACCEL_API_OPENCL, opencl_libraries(), try_loading, &search) ||
        try_vendors_namespace(&search))
        return true;
    *reason = failure;
    return false;
}
