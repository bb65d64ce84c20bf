#include "os/library.h"

#include "base/text.h"
#include "os/file.h"
#include "os/python_sites.h"

#include <string.h>

#define BLAS_AND_ROCM                                                                              \
    CUBLAS_FOR_CUDA_13 "," HIP_RUNTIMES "," HIP_COMPILERS "," ROCBLAS_FOR_HIP_7                    \
                       "," ROCBLAS_FOR_HIP_6 "," ROCBLAS_FOR_HIP_5

bool file_is_library(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
    const size_t stem = strcspn(name, "."), version = strlen(name + stem);
    if (strncmp(file, name, stem) != 0)
        return false;
    file += stem;
    if (*file == '-')
        file += 1 + strspn(file + 1, "0123456789abcdef");
    return starts_with(file, name + stem) && (!file[version] || file[version] == '.');
}

static bool add_libraries(struct application_files *files, const char *parent, const char *child)
{
    char folder[FOLDER_BYTES], path[FOLDER_BYTES], name[32];
    if (!folder_has(parent, child, folder))
        return false;
    for (const char *names = BLAS_AND_ROCM; list_next(&names, name, sizeof name);)
        if (folder_has(folder, name, path))
            lines_add_path(files->lines, path, strlen(path));
    return true;
}

/* ROCm's own wheels have a package of libraries for each family of GPUs. */
static void add_rocm_families(struct application_files *files, const char *site)
{
    char child[FOLDER_BYTES];
    OS_READ_FOLDER(entry, site);
    while (os_folder_next(&entry))
        if (starts_with(entry.name, "_rocm_sdk_libraries"))
            add_libraries(files, site, SET_TEXT(child, "%s/lib", entry.name));
}

static void add_from_site(void *files, const char *site)
{
    add_libraries(files, site, "torch/lib");
    add_libraries(files, site, "nvidia/cu13/lib");
    add_libraries(files, site, "nvidia/cublas/lib");
    if (add_libraries(files, site, "_rocm_sdk_core/lib"))
        add_rocm_families(files, site);
}

static void add_from_conda(void *files, const char *prefix)
{
    add_libraries(files, prefix, "lib");
}

static void add_if_loaded(void *context, const char *path)
{
    struct application_files *files = context;
    const char *slash = strrchr(path, '/');
    char name[32];
    /* An application may have loaded hundreds, and few names start as these do. */
    if (!slash || !starts_with(slash, "/lib") || !strchr("achr", slash[strlen("/lib")]))
        return;
    for (const char *names = CUDA_DRIVERS "," BLAS_AND_ROCM; list_next(&names, name, sizeof name);)
        if (file_is_library(path, name))
            lines_add_path(files->lines, path, strlen(path));
}

void application_files_find(struct application_files *files)
{
    files->lines[0] = '\0';
    if (vendor_files_use_usual_places())
        python_sites_visit(&(struct site_visitor){.site = add_from_site,
                                                  .loaded_file = add_if_loaded,
                                                  .conda_prefix = add_from_conda,
                                                  .context = files});
}
