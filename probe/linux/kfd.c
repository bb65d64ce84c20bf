#include "probe/linux/kfd.h"

#include "os/file.h"
#include "probe/identity.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NODES "%s/sys/class/kfd/kfd/topology/nodes"

enum { MAX_NODES = 1024, HEAP_VISIBLE_VRAM = 1, HEAP_HIDDEN_VRAM = 2, FIRST_PARTITIONED = 90400 };

/* From lines of "key value" after a newline; 0 for one that old kernels lack. */
static uint64_t property(const char *lines, const char *key)
{
    char start[48];
    snprintf(start, sizeof start, "\n%s ", key);
    const char *found = strstr(lines, start);
    return found ? strtoull(found + strlen(start), NULL, 10) : 0;
}

/* The node's own local_mem_size is always 0. */
static double memory_of(const char *root, int node)
{
    char lines[512] = "\n";
    uint64_t bytes = 0;
    for (int bank = 0; os_read_text(lines + 1, sizeof lines - 1,
                                    NODES "/%d/mem_banks/%d/properties", root, node, bank);
         bank++) {
        const uint64_t heap = property(lines, "heap_type");
        if (heap == HEAP_VISIBLE_VRAM || heap == HEAP_HIDDEN_VRAM)
            bytes += property(lines, "size_in_bytes");
    }
    return identity_bytes(bytes);
}

/* A partition's number is in the function bits of its place, or on later kernels in the top four.
 */
static void locate(const char *root, const char *lines, struct kfd_gpu *gpu)
{
    const uint32_t place = property(lines, "location_id"), function = place & 7;
    const uint64_t version = property(lines, "gfx_target_version");
    struct device card = {0};
    char class[16];
    identity_set_address(&card, (uint32_t)property(lines, "domain"), place >> 8 & 0xFF,
                         place >> 3 & 0x1F, function);
    /* A virtual function is on the bus at its own address. */
    const bool divisible =
        version >= FIRST_PARTITIONED && version < 100000 && card.pci[0] &&
        !os_read_text(class, sizeof class, "%s/sys/bus/pci/devices/%s/class", root, card.pci);
    if (divisible)
        card.pci[strlen(card.pci) - 1] = '0';
    memcpy(gpu->pci, card.pci, sizeof gpu->pci);
    gpu->partition = (int)(place >> 28 ? place >> 28 : divisible ? function : 0);
}

static void describe(const char *root, const char *lines, struct kfd_gpu *gpu)
{
    const unsigned version = property(lines, "gfx_target_version");
    const uint64_t simds_per_unit = property(lines, "simd_per_cu");
    *gpu = (struct kfd_gpu){
        .device_id = property(lines, "device_id"),
        .render_minor = property(lines, "drm_render_minor"),
        .unique_id = property(lines, "unique_id"),
        .compute_units =
            identity_count(simds_per_unit ? property(lines, "simd_count") / simds_per_unit : 0),
        .max_mhz = identity_count(property(lines, "max_engine_clk_fcompute")),
    };
    if (version)
        SET_TEXT(gpu->target, "gfx%u%x%x", version / 10000, version / 100 % 100, version % 100);
    locate(root, lines, gpu);
}

/* Number 0 alone is a whole card. */
static void tell_cards_from_partitions(struct kfd *kfd)
{
    FOR_EACH(gpu, kfd->gpus, kfd->count) {
        bool divided = false;
        FOR_EACH(other, kfd->gpus, kfd->count)
            divided |= other->partition > 0 && gpu->pci[0] && strcmp(other->pci, gpu->pci) == 0;
        gpu->partition = divided ? gpu->partition : UNKNOWN;
    }
}

void kfd_read(const char *root, struct kfd *kfd)
{
    char folder[PATH_BYTES];
    bool exists[MAX_NODES] = {0};
    snprintf(folder, sizeof folder, NODES, root);
    OS_READ_FOLDER(entry, folder);
    *kfd = (struct kfd){.present = !entry.error};
    while (os_folder_next(&entry)) {
        char *end;
        const unsigned long node = strtoul(entry.name, &end, 10);
        if (!*end && node < MAX_NODES)
            exists[node] = true;
    }

    for (int node = 0; node < MAX_NODES && kfd->count < MAX_KFD_GPUS; node++) {
        char lines[4096] = "\n";
        if (!exists[node])
            continue;
        os_read_text(lines + 1, sizeof lines - 1, NODES "/%d/properties", root, node);
        kfd->withholds |= !lines[1];
        if (!property(lines, "simd_count")) /* a CPU */
            continue;
        describe(root, lines, &kfd->gpus[kfd->count]);
        kfd->gpus[kfd->count++].memory_bytes = memory_of(root, node);
    }
    tell_cards_from_partitions(kfd);
}

const struct kfd_gpu *kfd_gpu_of(const struct kfd *kfd, const struct device *device)
{
    FOR_EACH(gpu, kfd->gpus, kfd->count)
        if (strcmp(gpu->pci, device->pci) == 0 && gpu->partition == device->partition)
            return gpu;
    return NULL;
}

/* Adds it if the bus did not show it. */
static struct device *card_of(const struct kfd_gpu *gpu, struct accel_profile *profile)
{
    FOR_EACH(device, profile->devices, profile->device_count)
        if (strcmp(device->pci, gpu->pci) == 0 && device->partition == UNKNOWN)
            return device;
    struct device *card = profile_add_device(profile);
    if (card) {
        card->kind = KIND_DGPU;
        memcpy(card->pci, gpu->pci, sizeof card->pci);
        identity_set_vendor(card, VENDOR_AMD, "");
        identity_set_pci_id(card, VENDOR_AMD, gpu->device_id);
        SET_TEXT(card->name, "AMD %s", card->pci_id);
        SET_TEXT(card->kernel_driver, "amdgpu");
    }
    return card;
}

static bool add_gpu(const struct kfd_gpu *gpu, struct accel_profile *profile)
{
    struct device *device = card_of(gpu, profile);
    if (!device)
        return false;
    memcpy(device->arch, gpu->target, sizeof device->arch);
    device->max_mhz = gpu->max_mhz;
    if (gpu->partition != UNKNOWN) {
        const struct device card = *device;
        if (!(device = profile_add_device(profile)))
            return false;
        *device = card;
        device->partition = gpu->partition;
        device->memory_bytes = NAN;
    }
    device->compute_units = gpu->compute_units;
    if (!device->shares_host_memory && !isnan(gpu->memory_bytes))
        device->memory_bytes = gpu->memory_bytes;
    return true;
}

bool kfd_add_devices(const struct kfd *kfd, struct accel_profile *profile)
{
    FOR_EACH(gpu, kfd->gpus, kfd->count)
        if (gpu->pci[0] && profile->device_count + 2 <= MAX_DEVICES && !add_gpu(gpu, profile))
            return false;
    return true;
}
