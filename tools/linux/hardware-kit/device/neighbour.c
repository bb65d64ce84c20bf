/* Another program on the card, which takes its memory or its time. */
#include "kernels/opencl/session.h"
#include "kernels/vendor/session.h"
#include "kernels/vulkan/session.h"
#include "os/os.h"
#include "tools/linux/hardware-kit/device/device.h"

#include <math.h>
#include <string.h>

enum { FIRST_SIDE = 256, LARGEST_SIDE = 2048, MOST_REPEATS = 1 << 10, SMALLEST_BUFFER = 16 };

/* This much is left to a desktop that runs on the card. */
#define SPARED_BYTES (384 * MIB)
#define SMALLEST_PIECE (64 * MIB)
/* The card idles only between batches, and no watchdog minds one of this length. */
#define BATCH_SECONDS 0.02

/* The next allocation would free the session's buffers, so they are taken from it. */
static void keep_buffers(struct gpu *gpu)
{
#define FORGET(type) memset(((struct type *)gpu)->buffers, 0, sizeof((struct type *)gpu)->buffers)
    if (gpu->route->api == ACCEL_API_VULKAN)
        FORGET(vulkan_session);
    else if (gpu->route->api == ACCEL_API_OPENCL)
        FORGET(opencl_session);
    else
        FORGET(vendor_session);
#undef FORGET
}

/* Some drivers place a buffer on the card only when it is first used. */
static bool take_memory(struct gpu_under_test *card, double bytes)
{
    static const char word[SMALLEST_BUFFER];
    struct gpu *gpu = card->gpu;
    struct reason fault;
    gpu->api->allocate(gpu, (size_t[SLOT_COUNT]){SMALLEST_BUFFER, SMALLEST_BUFFER, (size_t)bytes});
    if (gpu_ok(gpu))
        gpu->api->write(gpu, SLOT_RESULT, word, sizeof word);
    if (!card->backend->driver->take_fault(gpu, &fault)) {
        keep_buffers(gpu);
        return true;
    }
    if (fault.code != REASON_OUT_OF_MEMORY)
        give_up(fault.message);
    return false;
}

/* It never asks for more than is free, since a driver might then take the host's memory. */
void fill_card(struct gpu_under_test *card)
{
    const struct gpu *gpu = card->gpu;
    double left = card->backend->free_bytes ? card->backend->free_bytes(card->gpu)
                                            : gpu->device->available_bytes;
    if (gpu->device->shares_host_memory || isnan(left)) {
        print_text("skip", "the driver does not say how much memory is free");
        return;
    }
    for (double piece = fmin(left, gpu->route->max_allocation_bytes); may_go_on(card);) {
        piece = floor(fmin(piece, left - SPARED_BYTES) / MIB) * MIB;
        if (piece < SMALLEST_PIECE)
            break;
        if (take_memory(card, piece))
            left -= piece;
        else
            piece /= 2;
    }
    if (left > 2 * SPARED_BYTES)
        give_up("the driver refused memory that it calls free");
    print_count("left_bytes", left);
    while (may_go_on(card))
        os_sleep(0.02);
}

static void require_well(const struct gpu_under_test *card)
{
    if (!gpu_ok(card->gpu))
        give_up(card->gpu->fault.message);
}

/* The last variant that loads is the one with the largest tiles. */
static double start_matmul(struct gpu_under_test *card, int side)
{
    const struct test test = matmul_test(FP32, side, side, side);
    const char *names[MAX_KERNEL_VARIANTS];
    struct operands operands;
    int count = card->backend->driver->list_variants(card->gpu, &test, names);
    if (!prepare_test(card, &test, &operands))
        count = 0;
    while (count && !use_variant(card, names[count - 1]))
        count--;
    require_well(card);
    if (!count)
        give_up("no matrix multiplication runs on the card");
    time_runs(card, 1);
    return time_runs(card, 1);
}

void load_card(struct gpu_under_test *card)
{
    int side = FIRST_SIDE, repeats = 1;
    while (start_matmul(card, side) < BATCH_SECONDS / 8 && side < LARGEST_SIDE)
        side *= 2;
    print_count("side", side);
    while (may_go_on(card)) {
        if (time_runs(card, repeats) < BATCH_SECONDS && repeats < MOST_REPEATS)
            repeats *= 2;
        require_well(card);
    }
}
