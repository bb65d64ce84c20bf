/* Which of the kernel's GPUs HIP will list, and in what order, after the visibility variables. */
#include "probe/linux/kfd.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An index, or the start of a UUID such as GPU-1f2e. NULL if it names none. */
static const struct kfd_gpu *find_entry(const struct rocm_visibility *visible, const char *entry)
{
    char *end, uuid[32];
    const unsigned long index = strtoul(entry, &end, 10);
    if (end != entry && !*end)
        return index < visible->count ? visible->gpus[index] : NULL;
    FOR_EACH(gpu, visible->gpus, visible->count) {
        SET_TEXT(uuid, "GPU-%016" PRIx64, (*gpu)->unique_id);
        if ((*gpu)->unique_id && strlen(entry) > strlen("GPU-") &&
            strncasecmp(uuid, entry, strlen(entry)) == 0)
            return *gpu;
    }
    return NULL;
}

/* A bad entry ends the list, so an empty one hides all. */
static void filter(struct rocm_visibility *visible, const struct kfd *kfd, const char *variable,
                   bool skips_repeats)
{
    const char *list = getenv(variable);
    if (!list)
        return;
    const struct rocm_visibility before = *visible;
    visible->count = 0;
    FOR_EACH(gpu, before.gpus, before.count)
        visible->hidden_by[*gpu - kfd->gpus] = variable;
    for (size_t length; *list; list += length + (list[length] == ',')) {
        char entry[64];
        length = strcspn(list, ",");
        SET_TEXT(entry, "%.*s", (int)MIN(length, sizeof entry), list);
        const struct kfd_gpu *gpu = find_entry(&before, text_trim(entry));
        const bool repeated = gpu && !visible->hidden_by[gpu - kfd->gpus];
        if (!gpu || (repeated && !skips_repeats))
            return;
        visible->hidden_by[gpu - kfd->gpus] = NULL;
        if (!repeated)
            visible->gpus[visible->count++] = gpu;
    }
}

void rocm_visibility_read(struct rocm_visibility *visible, const char *root, const struct kfd *kfd)
{
    *visible = (struct rocm_visibility){0};
    FOR_EACH(gpu, kfd->gpus, kfd->count) {
        char node[PATH_BYTES];
        snprintf(node, sizeof node, "%.4000s/dev/dri/renderD%u", root, gpu->render_minor);
        if (access(node, F_OK) == 0)
            visible->gpus[visible->count++] = gpu;
    }
    /* The second counts within what the first leaves. */
    filter(visible, kfd, "ROCR_VISIBLE_DEVICES", false);
    filter(visible, kfd,
           getenv("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES", true);
}
