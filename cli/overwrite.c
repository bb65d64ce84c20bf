/* Keeps -o from replacing an input or a model. Files are compared by inode, so links change
 * nothing, and no model is parsed, so a damaged one is as safe as a whole one. */
#include "cli/cli.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_BYTES = 65536, OPENING_BYTES = 400, FOLDER_LEVELS = 4, MOST_LINKS = 256 };

static const char *const any_name[] = {"*", NULL}, *const profile_names[] = {"*.json", NULL};
static const char *const cache_names[] = {"profile-????????????????*", "results-*/*", NULL};

/* The text files that a model keeps beside its weights, and weights that Git LFS has not fetched.
 */
static const char *const companion_names[] = {
    "config.json", "*_config.json", "*.index.json", "*tokenizer*.json", "*_tokens*.json", "vocab.*",
    "merges.txt",  "*.safetensors", "*.gguf",       "*.onnx*",          "*.bin",          "*.data",
    NULL};

/* How our own reports begin. */
static const char *const openings[] = {
    "{\n  \"schema\": *",
    "<!DOCTYPE html>*default-src 'none'; style-src*",
    "ACCEL_HOST=*",
    "# Written by accel-probe *",
    "Use *[cgn]pu[0-9]*",
    "Raced [0-9]* candidate*",
    "* multiply-adds in [0-9]* layer*",
    "*  DEVICE ROUTE  PRECISION*",
    NULL,
};

struct target {
    struct stat facts;
    bool is_binary, is_report, is_model;
};

static bool matches(const char *const *patterns, const char *text, int flags)
{
    while (*patterns && fnmatch(*patterns, text, flags) != 0)
        patterns++;
    return *patterns != NULL;
}

/* A config, an index of shards, OpenVINO's graph, or a Git LFS pointer. */
static bool is_model_text(const char *text)
{
    text += strspn(text, " \t\r\n\xEF\xBB\xBF");
    if (text[0] == '{')
        return strstr(text, "\"model_type\"") || strstr(text, "\"pretrained_cfg\"") ||
               strstr(text, "\"weight_map\"");
    return text[0] == '<' ? strstr(text, "<net ") && strstr(text, "<layers>")
                          : fnmatch("version https://git-lfs*", text, 0) == 0;
}

static bool is_never_in_text(unsigned char byte)
{
    return byte < '\a' || (byte > '\r' && byte < ' ' && byte != '\033');
}

/* A file that cannot be read is taken for binary. */
static void classify(const char *path, struct target *target)
{
    char head[HEAD_BYTES];
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const ssize_t length = fd < 0 ? -1 : read(fd, head, sizeof head - 1);
    if (fd >= 0)
        close(fd);
    target->is_binary = length < 0;
    /* Bytes that are no UTF-8 prove nothing, since --format env passes a path's on. */
    for (ssize_t i = 0; i < length; i++)
        target->is_binary |= is_never_in_text((unsigned char)head[i]);
    head[length < 0 ? 0 : length] = '\0';
    target->is_model = is_model_text(head);
    head[OPENING_BYTES] = '\0';
    target->is_report = !target->is_binary && matches(openings, head, 0);
}

static bool is_target(const struct target *target, const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && facts.st_dev == target->facts.st_dev &&
           facts.st_ino == target->facts.st_ino;
}

/* The names are matched against what follows the first `root` bytes of a path. */
struct search {
    const struct target *target;
    const char *const *names;
    size_t root, link_count;
    struct {
        dev_t device;
        ino_t inode;
        int levels;
    } links[MOST_LINKS];
};

/* Links can form loops, so the folder behind one is entered again only to go deeper. */
static bool is_worth_entering(struct search *search, const char *path, int levels)
{
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISDIR(facts.st_mode))
        return false;
    for (size_t i = 0; i < search->link_count; i++)
        if (search->links[i].device == facts.st_dev && search->links[i].inode == facts.st_ino &&
            search->links[i].levels >= levels)
            return false;
    if (search->link_count == MOST_LINKS)
        return false;
    search->links[search->link_count].device = facts.st_dev;
    search->links[search->link_count].inode = facts.st_ino;
    search->links[search->link_count++].levels = levels;
    return true;
}

static bool holds_below(struct search *search, const char *path, int levels)
{
    DIR *folder = opendir(path);
    bool found = false;
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        char inside[PATH_MAX + sizeof entry->d_name];
        struct stat facts;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        snprintf(inside, sizeof inside, "%s/%s", path, entry->d_name);
        found = matches(search->names, inside + search->root, FNM_CASEFOLD) &&
                is_target(search->target, inside);
        if (!found && levels > 1 && entry->d_type != DT_REG && lstat(inside, &facts) == 0 &&
            (S_ISDIR(facts.st_mode) || is_worth_entering(search, inside, levels)))
            found = holds_below(search, inside, levels - 1);
    }
    if (folder)
        closedir(folder);
    return found;
}

/* Whether the folder holds the target, or a link to it, under one of the names. */
static bool holds(const struct target *target, const char *path, const char *const *names,
                  int levels)
{
    return holds_below(&(struct search){target, names, .root = strlen(path) + 1}, path, levels);
}

/* Whether the target is a tokenizer or its like beside a model's config. */
static bool goes_with_config(const struct target *target, const char *folder)
{
    char path[PATH_MAX + 32];
    struct target config;
    snprintf(path, sizeof path, "%s/config.json", folder);
    if (stat(path, &config.facts) != 0 || !S_ISREG(config.facts.st_mode))
        return false;
    classify(path, &config);
    return config.is_model && holds(target, folder, companion_names, 1);
}

/* The hub keeps ONNX files one level below their config and tokenizer. */
static const char *part_of_model(const struct target *target, const char *model)
{
    char folder[PATH_MAX], above[PATH_MAX + 8];
    struct stat facts;
    if (model[0] == '@' || stat(model, &facts) != 0)
        return NULL;
    const bool is_folder = S_ISDIR(facts.st_mode);
    if (is_folder && holds(target, model, any_name, FOLDER_LEVELS))
        return "a file of the model's folder";
    snprintf(above, sizeof above, "%s/..", is_folder ? model : folder_of(model, folder));
    return (!is_folder && holds(target, folder, companion_names, 1)) ||
                   goes_with_config(target, above)
               ? "a file that goes with the model"
               : NULL;
}

/* A shard or ONNX's external data can have any name and place, but is never text. */
static const char *part_of_any_model(const struct target *target, const char *output)
{
    char folder[PATH_MAX];
    if (target->is_binary)
        return "a binary file, which may be a model or hold its weights";
    if (target->is_model)
        return "a model's file";
    return goes_with_config(target, folder_of(output, folder)) ? "a file that goes with a model"
                                                               : NULL;
}

/* Whether the text, or a piece of it between separators, is the target's path. */
static bool mentions(const struct target *target, const char *text, const char *separators,
                     const char *name)
{
    bool found = false;
    for (const char *at = text; at && *at && !found; at += *at != '\0') {
        char path[PATH_MAX];
        const int length = (int)strcspn(at, separators);
        snprintf(path, sizeof path, "%.*s%s%s", length, at, *name ? "/" : "", name);
        found = is_target(target, path);
        at += length;
    }
    return found;
}

/* Also as in --config=FILE, or in sh -c 'python FILE'. */
static bool is_in_command(const struct target *target, char *const *words)
{
    bool found = !strchr(words[0], '/') && mentions(target, getenv("PATH"), ":", words[0]);
    for (; *words && !found; words++) {
        const char *equals = strchr(*words, '=');
        found = is_target(target, *words) || (equals && is_target(target, equals + 1)) ||
                mentions(target, *words, " \t\n=;&|<>()'\"", "");
    }
    return found;
}

static bool is_in_cache(const struct target *target, const struct accel_options *options)
{
    char *cache;
    if (accel_cache_path(options, &cache, NULL))
        return false;
    const bool found = holds(target, cache, cache_names, FOLDER_LEVELS);
    accel_free(cache);
    return found;
}

static const char *role_of(const struct target *target, const struct invocation *invocation)
{
    const size_t first_model = invocation->command == CACHE;
    const char *role = NULL;
    for (size_t i = first_model; i < invocation->operand_count; i++)
        if (is_target(target, invocation->operands[i]))
            return "the model";
    for (size_t i = 0; i < invocation->profile_count; i++)
        if (is_target(target, invocation->profiles[i]) ||
            holds(target, invocation->profiles[i], profile_names, 1))
            return "a profile that is to be read";
    if (invocation->program && is_in_command(target, invocation->program))
        return "a file that the race's command names";
    if (!target->facts.st_size)
        return NULL;
    if (is_in_cache(target, &invocation->options))
        return "a file of the cache";
    if (target->is_report)
        return NULL;
    for (size_t i = first_model; i < invocation->operand_count && !role; i++)
        role = part_of_model(target, invocation->operands[i]);
    return role ? role : part_of_any_model(target, invocation->output);
}

int refuse_overwriting(const struct invocation *invocation, const char *path,
                       struct accel_error *error)
{
    struct target target;
    if (stat(path, &target.facts) != 0 || !S_ISREG(target.facts.st_mode))
        return ACCEL_OK;
    classify(path, &target);
    const char *role = role_of(&target, invocation);
    return role ? refuse(error, ACCEL_ERROR_USAGE, "usage",
                         "-o would overwrite %.300s, %s; name another file", invocation->output,
                         role)
                : ACCEL_OK;
}
