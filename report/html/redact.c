/* A page gets passed on, and a model's folder may hold its owner's name. Paths reach the page in
 * headlines, warnings and the errors of a race's command, so all of its text goes through here. */
#include "report/html/html.h"
#include "report/text/ranking_tables.h"

#include <string.h>

/* How many of the bytes that end at `end` in the text also end the path. */
static size_t shared_ending(const char *text, const char *end, const char *path)
{
    size_t shared = 0;
    for (size_t left = strlen(path); left && end > text && end[-1] == path[left - 1]; left--, end--)
        shared++;
    return shared;
}

/* The model whose path ends with the file name at `name`, and with most of what is before it. */
static const struct candidate *model_at(const struct accel_ranking *ranking, const char *text,
                                        const char *name, size_t *folder_bytes)
{
    const struct candidate *best = NULL;
    size_t most = 0;
    FOR_EACH(candidate, ranking->candidates, ranking->count) {
        const char *own = file_name(candidate->model);
        if (!starts_with(name, own))
            continue;
        const size_t shared = shared_ending(text, name + strlen(own), candidate->model);
        if (shared > most) {
            best = candidate;
            most = shared;
            *folder_bytes = shared - strlen(own);
        }
    }
    return best;
}

/* The length of a model's absolute folder at `at`, or 0. "/model/" alone is no one's, and is how
 * the names of layers begin. */
static size_t folder_at(const struct accel_ranking *ranking, const char *at)
{
    size_t longest = 0;
    FOR_EACH(candidate, ranking->candidates, ranking->count) {
        const size_t length = (size_t)(file_name(candidate->model) - candidate->model);
        if (length > 2 && memchr(candidate->model + 1, '/', length - 2) &&
            strncmp(at, candidate->model, length) == 0)
            longest = MAX(longest, length);
    }
    return longest;
}

static char *cut(char *from, const char *to)
{
    return memmove(from, to, strlen(to) + 1);
}

void html_redact_folders(const struct accel_ranking *ranking, char *text, size_t size)
{
    for (char *slash = text; (slash = strchr(slash, '/'));) {
        size_t folder_bytes = 0;
        const struct candidate *found = model_at(ranking, text, ++slash, &folder_bytes);
        if (!found)
            continue;
        /* A command may have made a relative path absolute, and a table may have cut its start. */
        char *start = slash - folder_bytes, number[16];
        while (start > text && !strchr(" \"'([=", start[-1]))
            start--;
        slash = cut(start, slash) + strlen(file_name(found->model));
        const size_t added = strlen(SET_TEXT(number, " #%d", found->variant + 1));
        if (describe_variant(ranking, found) != file_name(found->model) &&
            strlen(text) + added < size) {
            memmove(slash + added, slash, strlen(slash) + 1);
            memcpy(slash, number, added);
        }
    }
    for (char *slash = text; (slash = strchr(slash, '/')); slash += *slash != '\0')
        cut(slash, slash + folder_at(ranking, slash));
}
