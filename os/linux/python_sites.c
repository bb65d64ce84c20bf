#include "os/python_sites.h"

#include "base/hash.h"
#include "base/text.h"
#include "os/file.h"
#include "os/os.h"

#include <dirent.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { MAX_VISITED = 32 };

struct site_search {
    const struct site_visitor *visitor;
    uint64_t visited[MAX_VISITED];
    size_t visited_count;
    char loaded_sites[PATH_BYTES]; /* those of the loaded objects, a line each */
};

void lines_add_path(char lines[PATH_BYTES], const char *path, size_t length)
{
    const size_t used = strlen(lines);
    char *line = lines + used;
    if (path[0] != '/' || used + length + 2 > PATH_BYTES || memchr(path, '\n', length))
        return;
    memcpy(line, path, length);
    memcpy(line + length, "\n", 2);
    if (!is_utf8(line) || strstr(lines, line) != line)
        *line = '\0';
}

bool folder_has(const char *folder, const char *name, char path[FOLDER_BYTES])
{
    return snprintf(path, FOLDER_BYTES, "%s/%s", folder, name) < FOLDER_BYTES &&
           access(path, F_OK) == 0;
}

/* Whether the folder is absolute and has not been searched yet. */
static bool begin_visit(struct site_search *search, const char *folder)
{
    uint64_t hash = HASH_START;
    if (!folder || folder[0] != '/' || search->visited_count == MAX_VISITED)
        return false;
    hash_mix_text(&hash, folder);
    FOR_EACH(earlier, search->visited, search->visited_count)
        if (*earlier == hash)
            return false;
    search->visited[search->visited_count++] = hash;
    return true;
}

static void search_site(struct site_search *search, const char *site)
{
    if (begin_visit(search, site) && access(site, F_OK) == 0)
        search->visitor->site(search->visitor->context, site);
}

static void search_site_at(struct site_search *search, const char *prefix, const char *lib,
                           const char *python, const char *packages)
{
    char site[FOLDER_BYTES];
    if (prefix && snprintf(site, sizeof site, "%s/%s/%s/%s", prefix, lib, python, packages) <
                      (int)sizeof site)
        search_site(search, site);
}

/* Finds a name such as python3.12. A link mostly tells, which saves reading a large folder. */
static bool find_python_version(const char *prefix, char python[32])
{
    char path[FOLDER_BYTES], target[FOLDER_BYTES] = "";
    python[0] = '\0';
    if (folder_has(prefix, "bin/python3", path) && readlink(path, target, sizeof target - 1) > 0 &&
        starts_with(target, "python3."))
        text_copy(python, 32, target);
    DIR *folder = !python[0] && folder_has(prefix, "lib", path) ? opendir(path) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (starts_with(entry->d_name, "python3.") &&
            (strlen(entry->d_name) == strlen(python) ? strcmp(entry->d_name, python) > 0
                                                     : strlen(entry->d_name) > strlen(python)))
            text_copy(python, 32, entry->d_name);
    if (folder)
        closedir(folder);
    return python[0];
}

/* In the order in which an interpreter in prefix/bin searches. */
static void search_prefix(struct site_search *search, const char *prefix)
{
    char python[32], path[FOLDER_BYTES];
    if (!begin_visit(search, prefix))
        return;
    if (find_python_version(prefix, python)) {
        const char *user_base = os_variable("PYTHONUSERBASE");
        if (!os_variable("PYTHONNOUSERSITE") && !folder_has(prefix, "pyvenv.cfg", path))
            search_site_at(search, user_base ? user_base : os_variable("HOME"),
                           user_base ? "lib" : ".local/lib", python, "site-packages");
        if (strcmp(prefix, "/usr") == 0) { /* where pip installs on Debian and on Fedora */
            search_site_at(search, prefix, "local/lib", python, "dist-packages");
            search_site_at(search, prefix, "local/lib64", python, "site-packages");
            search_site_at(search, prefix, "local/lib", python, "site-packages");
        }
        search_site_at(search, prefix, "lib", python, "site-packages");
    }
    if (search->visitor->conda_prefix && folder_has(prefix, "conda-meta", path))
        search->visitor->conda_prefix(search->visitor->context, prefix);
}

/* Searches the prefix that ends where `marker` starts in the path. */
static void search_prefix_of(struct site_search *search, const char *path, const char *marker)
{
    char prefix[FOLDER_BYTES];
    const char *end = path ? strstr(path, marker) : NULL;
    if (end && end - path < FOLDER_BYTES)
        search_prefix(search, text_copy(prefix, (size_t)(end - path) + 1, path));
}

/* Copies the next item of a list, and advances past it. One that is too long becomes empty. */
static bool next_folder(const char **list, const char *separator, char folder[FOLDER_BYTES])
{
    if (!*list || !**list)
        return false;
    const size_t length = strcspn(*list, separator);
    text_copy(folder, length < FOLDER_BYTES ? length + 1 : 1, *list);
    *list += length + ((*list)[length] != '\0');
    return true;
}

/* Container images often activate an environment by PATH alone. */
static void search_python_on_path(struct site_search *search)
{
    char folder[FOLDER_BYTES], path[FOLDER_BYTES];
    for (const char *list = os_variable("PATH"); next_folder(&list, ":", folder);) {
        if (folder[0] == '/' && folder_has(folder, "python3", path)) {
            search_prefix_of(search, path, "/bin/python3");
            return;
        }
    }
}

static void note_loaded_file(struct site_search *search, const char *path)
{
    const char *site = strstr(path, "-packages/");
    if (site)
        lines_add_path(search->loaded_sites, path, (size_t)(site - path) + strlen("-packages"));
    if (search->visitor->loaded_file)
        search->visitor->loaded_file(search->visitor->context, path);
}

static int note_loaded_object(struct dl_phdr_info *object, size_t size, void *search)
{
    (void)size;
    if (object->dlpi_name)
        note_loaded_file(search, object->dlpi_name);
    return 0;
}

void python_sites_visit(const struct site_visitor *visitor)
{
    struct site_search search = {.visitor = visitor};
    char folder[FOLDER_BYTES], program[FOLDER_BYTES];
    if (getauxval(AT_SECURE))
        return;
    dl_iterate_phdr(note_loaded_object, &search);
    /* The command that our own wheel installs lies in a site, as the library does. */
    const char *executed = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    note_loaded_file(&search, executed ? executed : "");

    for (const char *list = os_variable("PYTHONPATH"); next_folder(&list, ":", folder);)
        search_site(&search, folder);
    /* Unlike /proc/self/exe, this names a virtual environment's link to its interpreter. */
    os_read_text(program, sizeof program, "/proc/self/cmdline");
    search_prefix_of(&search, program, "/bin/python");
    for (const char *list = search.loaded_sites; next_folder(&list, "\n", folder);) {
        search_prefix_of(&search, folder, "/lib/python3.");
        search_site(&search, folder);
    }
    const char *virtual = os_variable("VIRTUAL_ENV"), *conda = os_variable("CONDA_PREFIX");
    search_prefix(&search, virtual);
    search_prefix(&search, conda);
    if (!virtual && !conda)
        search_python_on_path(&search);
}
