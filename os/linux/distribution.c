/* Which distribution and container this is, for advice that fits them. */
#include "base/text.h"
#include "os/file.h"
#include "os/host.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_RENDER_NODE = 128, RENDER_NODES = 64, MAX_GROUP_FILE_BYTES = 1 << 20 };

/* The first that is there counts. */
static const char *const container_marks[][2] = {
    {"/var/run/secrets/kubernetes.io", "kubernetes"},
    {"/.singularity.d", "apptainer"},
    {"/run/.containerenv", "podman"},
    {"/.dockerenv", "docker"},
};

/* `start` is a newline, the key and "=". The value's words become a list. */
static void read_release(const char *lines, const char *start, char *list, size_t size)
{
    const char *value = strstr(lines, start);
    value = value ? value + strlen(start) : "";
    value += strspn(value, "\"'");
    text_set(list, size, "%.*s", (int)strcspn(value, "\"'\r\n"), value);
    for (char *space; (space = strchr(list, ' '));)
        *space = ',';
}

static void read_distribution(const char *root, struct host *host)
{
    char lines[2048] = "\n";
    if (!os_read_text(lines + 1, sizeof lines - 1, "%s/etc/os-release", root))
        os_read_text(lines + 1, sizeof lines - 1, "%s/usr/lib/os-release", root);
    read_release(lines, "\nID=", host->distribution, sizeof host->distribution);
    read_release(lines, "\nID_LIKE=", host->distribution_like, sizeof host->distribution_like);
    /* A derivative's own codename says nothing of its packages, so its parent's comes first. */
    static const char *const keys[] = {
        "\nUBUNTU_CODENAME=", "\nDEBIAN_CODENAME=", "\nVERSION_CODENAME="};
    FOR_EACH(key, keys, LENGTH(keys))
        if (!host->codename[0])
            read_release(lines, *key, host->codename, sizeof host->codename);
    if (!host->distribution[0] && os_exists("%s/system/bin/linker64", root))
        SET_TEXT(host->distribution, "android");
}

/* Not by getgrgid, which can load modules into the caller and wait for a network. */
static void name_group(const char *root, gid_t group, char *name, size_t size)
{
    char path[PATH_BYTES], *lines, *rest;
    size_t length;
    snprintf(path, sizeof path, "%.4000s/etc/group", root);
    if (os_read_file(path, MAX_GROUP_FILE_BYTES, &lines, &length) != 0)
        return;
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *password = strchr(line, ':');
        const char *number = password ? strchr(password + 1, ':') : NULL;
        if (number && strtoul(number + 1, NULL, 10) == group)
            text_set(name, size, "%.*s", (int)(password - line), line);
    }
    free(lines);
}

/* A container is given a group by its number, since its names are not the host's. */
static void add_group_of(const char *root, const char *node, struct host *host)
{
    struct stat facts;
    char name[32];
    /* EPERM is a cgroup's refusal, which no group would lift. */
    if (access(node, R_OK | W_OK) == 0 || errno == EPERM || stat(node, &facts) != 0 ||
        !facts.st_gid || !(facts.st_mode & S_IWGRP))
        return;
    SET_TEXT(name, "%u", (unsigned)facts.st_gid);
    if (!host->container[0])
        name_group(root, facts.st_gid, name, sizeof name);
    ADD_ITEM(host->missing_groups, name);
}

/* Not by glob, which finds nothing when memory is short. */
static void find_missing_groups(const char *root, struct host *host)
{
    static const char *const nodes[] = {"kfd", "nvidiactl", "nvmap", "kgsl-3d0"};
    char path[PATH_BYTES];
    FOR_EACH(node, nodes, LENGTH(nodes)) {
        snprintf(path, sizeof path, "%.4000s/dev/%s", root, *node);
        add_group_of(root, path, host);
    }
    for (int i = os_exists("%s/dev/dri", root) ? 0 : RENDER_NODES; i < RENDER_NODES; i++) {
        snprintf(path, sizeof path, "%.4000s/dev/dri/renderD%d", root, FIRST_RENDER_NODE + i);
        add_group_of(root, path, host);
    }
}

void os_describe_distribution(const char *root, struct host *host)
{
    read_distribution(root, host);
    FOR_EACH(mark, container_marks, LENGTH(container_marks))
        if (!host->container[0] && os_exists("%s%s", root, (*mark)[0]))
            SET_TEXT(host->container, "%s", (*mark)[1]);
    host->wsl = os_exists("%s/dev/dxg", root);
    find_missing_groups(root, host);
}
