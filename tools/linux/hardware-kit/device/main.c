#include "base/text.h"
#include "kernels/opencl/session.h"
#include "kernels/vendor/session.h"
#include "kernels/vulkan/session.h"
#include "os/library.h"
#include "os/os.h"
#include "tools/linux/hardware-kit/device/device.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define USAGE                                                                                      \
    "usage: kit-device driver API | fill API INDEX SECONDS | load API INDEX SECONDS | matmul API " \
    "INDEX SECONDS PRECISION SIDE"
/* Its pages cost nothing until they are used. */
#define WORKSPACE_BYTES ((size_t)1 << 30)

static const struct backend *const backends[API_COUNT] = {
    [ACCEL_API_OPENCL] = &opencl_backend,
    [ACCEL_API_VULKAN] = &vulkan_backend,
    [ACCEL_API_ROCM] = &rocm_backend,
    [ACCEL_API_CUDA] = &cuda_backend,
};

static volatile sig_atomic_t is_dismissed;

void print_line(struct json *line)
{
    char *text = json_finish(line, JSON_STYLE_PRECISE);
    if (!text)
        _exit(EXIT_FAILURE);
    fputs(text, stdout);
    fflush(stdout);
    free(text);
}

void print_text(const char *key, const char *text)
{
    struct json *line = json_new_document();
    json_put_string(line, key, text);
    print_line(line);
}

void print_count(const char *key, double count)
{
    struct json *line = json_new_document();
    json_put_rounded(line, key, count);
    print_line(line);
}

void give_up(const char *why)
{
    print_text("failure", why);
    _exit(EXIT_FAILURE);
}

bool may_go_on(const struct gpu_under_test *card)
{
    return !is_dismissed && os_now() < card->deadline;
}

/* The work in flight is finished first, since an MPS server may not survive otherwise. */
static void dismiss(int number)
{
    (void)number;
    is_dismissed = true;
}

static void print_driver_folder(int api)
{
    struct vendor vendor;
    struct api_status status = {.api = api};
    char folder[PATH_BYTES];
    if (!vendor_start(&vendor, &status))
        give_up(status.reason.message);
    char *slash = strrchr(vendor.path, '/');
    if (slash)
        *slash = '\0';
    if (!realpath(vendor.path, folder))
        give_up("the driver's folder is gone");
    print_text("folder", folder);
}

static void open_card(struct gpu_under_test *card, long index)
{
    struct accel_profile *profile = profile_new();
    struct reason reason = {.message = "the driver does not list the device"};
    if (!profile || card->backend->find(profile, NULL) ||
        !workspace_open(&card->workspace, WORKSPACE_BYTES))
        give_up("there is no memory to measure in");
    FOR_EACH(device, profile->devices, profile->device_count)
        if (!card->gpu && device->route_count && device->routes->index == index &&
            !device->routes->software)
            card->gpu = card->backend->open(device, device->routes, "", &reason);
    if (!card->gpu)
        give_up(reason.message);
}

int main(int argc, char **argv)
{
    const int api = argc >= 3 ? word_find(api_words, argv[2]) : UNKNOWN;
    if (api == UNKNOWN || !backends[api])
        give_up(USAGE);
    struct application_files files;
    application_files_find(&files);
    vendor_prefer_files(files.lines);
    if (argc == 3 && strcmp(argv[1], "driver") == 0 && backends[api]->has_library) {
        print_driver_folder(api);
        _exit(EXIT_SUCCESS);
    }
    const bool is_matmul = argc == 7 && strcmp(argv[1], "matmul") == 0;
    const int precision = is_matmul ? word_find(precision_words, argv[5]) : UNKNOWN;
    if (is_matmul ? precision == UNKNOWN : argc != 5 || !list_has("fill,load", argv[1]))
        give_up(USAGE);
    struct gpu_under_test card = {.backend = backends[api],
                                  .deadline = os_now() + strtod(argv[4], NULL)};
    open_card(&card, strtol(argv[3], NULL, 10));
    signal(SIGTERM, dismiss);
    if (is_matmul)
        compare_variants(&card, precision, (int)strtol(argv[6], NULL, 10));
    else if (strcmp(argv[1], "fill") == 0)
        fill_card(&card);
    else
        load_card(&card);
    _exit(EXIT_SUCCESS); /* Drivers can hang in their exit handlers. */
}
