/* Desktops have the ICD loader. Phones and boards have only their vendor's library. */
#include "os/library.h"
#include "probe/opencl/opencl.h"

struct opencl_search {
    struct opencl *cl;
    struct reason *reason;
    bool as_app;
};

static bool try_loading(void *context, const char *path)
{
    const struct opencl_search *search = context;
    void *library =
        search->as_app ? os_library_load_for_app(path) : os_library_load(path, BIND_NOW);
    if (!library)
        return false;
    /* The wrappers of Pixels and cars hand their functions out, once they are enabled. */
    void (*enable)(void) = os_library_symbol(library, "enableOpenCL");
    void *(*find)(const char *name) = os_library_symbol(library, "loadOpenCLPointer");
    const char *missing = NULL;
    if (enable)
        enable();
#define X(name)                                                                                    \
    search->cl->name = find ? find("cl" #name) : os_library_symbol(library, "cl" #name);           \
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
    search->as_app = true;
    const char *names = opencl_libraries();
    for (char name[32]; list_next(&names, name, sizeof name);)
        if (try_loading(search, name))
            return true;
    return false;
}

bool opencl_load(struct opencl *cl, struct reason *reason)
{
    struct reason failure = {.code = REASON_NO_LOADER,
                             .message = "its loader, " OPENCL_LOADER ", is not installed"};
    struct opencl_search search = {.cl = cl, .reason = &failure};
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
