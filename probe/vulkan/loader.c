/* From the loader to a device's raw facts. */
#include "probe/vulkan/vulkan.h"

#include "os/library.h"

#include <stdlib.h>
#include <string.h>

/* The loader began to hide portability drivers in this version. */
#define HIDING_LOADER VK_MAKE_API_VERSION(0, 1, 3, 216)

enum { MAX_QUEUE_FAMILIES = 32 };
/* The instance extensions, as bits of a set. */
enum { WITH_PORTABILITY = 1, WITH_QUERIES = 2 };
/* VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR by number, since older headers lack it. */
enum { ENUMERATE_PORTABILITY = 1 };

const struct vulkan_extension vulkan_extensions[] = {
    [PART_NARROW_TYPES] = {"VK_KHR_shader_float16_int8", VK_API_VERSION_1_2},
    [PART_DOT] = {"VK_KHR_shader_integer_dot_product", VK_API_VERSION_1_3},
    [PART_MATRIX] = {"VK_KHR_cooperative_matrix", 0},
    [PART_MEMORY_MODEL] = {"VK_KHR_vulkan_memory_model", VK_API_VERSION_1_2},
    [PART_FULL_SUBGROUPS] = {"VK_EXT_subgroup_size_control", VK_API_VERSION_1_3},
    [PART_SUBSET] = {"VK_KHR_portability_subset", 0},
    [PART_DRIVER] = {"VK_KHR_driver_properties", VK_API_VERSION_1_2},
    [PART_PCI] = {"VK_EXT_pci_bus_info", 0},
    [PART_BUDGET] = {"VK_EXT_memory_budget", 0},
    [PART_AMD_UNITS] = {"VK_AMD_shader_core_properties2", 0},
    [PART_NVIDIA_UNITS] = {"VK_NV_shader_sm_builtins", 0},
    [PART_ARM_UNITS] = {"VK_ARM_shader_core_builtins", 0},
};

static VkResult create_with(struct vulkan *vk, PFN_vkCreateInstance create, unsigned extensions)
{
    const char *names[2];
    uint32_t count = 0;
    if (extensions & WITH_QUERIES) /* A 1.0 driver needs it even under a later loader. */
        names[count++] = "VK_KHR_get_physical_device_properties2";
    if (extensions & WITH_PORTABILITY)
        names[count++] = "VK_KHR_portability_enumeration";
    const VkInstanceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .flags = extensions & WITH_PORTABILITY ? ENUMERATE_PORTABILITY : 0,
        .pApplicationInfo =
            &(VkApplicationInfo){VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                 .pApplicationName = "accel-probe", .apiVersion = vk->version},
        .enabledExtensionCount = count,
        .ppEnabledExtensionNames = names,
    };
    return create(&info, NULL, &vk->instance);
}

/* Enables as many of the extensions as there are. */
static VkResult create_instance(struct vulkan *vk, PFN_vkGetInstanceProcAddr find,
                                enum vulkan_drivers drivers, bool *has_queries)
{
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)find(NULL, "vkCreateInstance");
    PFN_vkEnumerateInstanceVersion ask_version =
        (PFN_vkEnumerateInstanceVersion)find(NULL, "vkEnumerateInstanceVersion");
    if (!ask_version || ask_version(&vk->version) != VK_SUCCESS)
        vk->version = VK_API_VERSION_1_0;
    const bool unhides = drivers == DRIVERS_ALL && vk->version >= HIDING_LOADER;
    vk->version = MIN(vk->version, VK_API_VERSION_1_3);
    VkResult result = create ? VK_ERROR_EXTENSION_NOT_PRESENT : VK_ERROR_INITIALIZATION_FAILED;
    for (int set = WITH_QUERIES | WITH_PORTABILITY;
         set >= 0 && result == VK_ERROR_EXTENSION_NOT_PRESENT; set--) {
        *has_queries = set & WITH_QUERIES;
        if (unhides || !(set & WITH_PORTABILITY))
            result = create_with(vk, create, set);
    }
    return result;
}

bool vulkan_open(struct vulkan *vk, enum vulkan_drivers drivers, struct api_status *status)
{
    void *loader = os_library_load(VULKAN_LOADER, BIND_NOW);
    PFN_vkGetInstanceProcAddr find =
        loader ? os_library_symbol(loader, "vkGetInstanceProcAddr") : NULL;
    *vk = (struct vulkan){0};
    *status = (struct api_status){.api = ACCEL_API_VULKAN, .state = STATE_ABSENT};
    if (!find) {
        reason_set(&status->reason, REASON_NO_LOADER,
                   "its loader, " VULKAN_LOADER ", is not installed");
        return false;
    }
    bool has_queries = false, whole = true;
    VkResult result = create_instance(vk, find, drivers, &has_queries);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
        reason_set(&status->reason, REASON_NO_DRIVER, "no driver is installed");
        return false;
    }
#define X(name)                                                                                    \
    whole = whole && !result && (vk->name = (PFN_vk##name)find(vk->instance, "vk" #name));
    VULKAN_FUNCTIONS(X)
#undef X
    if (!whole) {
        status->state = STATE_FAILED;
        reason_set(&status->reason, REASON_DRIVER_ERROR, "failed to start, with error %d", result);
        return false;
    }
#define X(name) vk->name = (PFN_vk##name)find(vk->instance, "vk" #name);
    VULKAN_LATER_FUNCTIONS(X)
#undef X
#define X(name) vk->name = (PFN_vk##name)find(vk->instance, "vk" #name "KHR");
    if (has_queries) {
        X(GetPhysicalDeviceProperties2)
        X(GetPhysicalDeviceFeatures2)
        X(GetPhysicalDeviceMemoryProperties2)
    }
#undef X
    return true;
}

void vulkan_chain(void **first, void *structure, VkStructureType type)
{
    memcpy((char *)structure + offsetof(VkBaseOutStructure, sType), &type, sizeof type);
    memcpy((char *)structure + offsetof(VkBaseOutStructure, pNext), first, sizeof *first);
    *first = structure;
}

static void find_parts(struct vulkan_device *device)
{
    const struct vulkan *vk = &device->vk;
    uint32_t count = 0;
    vk->EnumerateDeviceExtensionProperties(device->physical, NULL, &count, NULL);
    VkExtensionProperties *listed = calloc(count + 1, sizeof *listed);
    if (!listed ||
        vk->EnumerateDeviceExtensionProperties(device->physical, NULL, &count, listed) < 0)
        count = 0;
    for (int part = 0; part < PART_COUNT; part++) {
        const struct vulkan_extension *extension = &vulkan_extensions[part];
        for (uint32_t i = 0; i < count; i++)
            if (strcmp(listed[i].extensionName, extension->name) == 0)
                device->extensions |= BIT(part);
        if (extension->core_since && device->version >= extension->core_since)
            device->parts |= BIT(part);
    }
    device->parts |= device->extensions;
    free(listed);
}

static void find_features(struct vulkan_device *device)
{
    struct vulkan_features *features = &device->features;
#define CHAIN(part, member, name)                                                                  \
    if (device->parts & BIT(part))                                                                 \
    vulkan_chain(&features->first, &features->member, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##name)
    CHAIN(PART_NARROW_TYPES, narrow, SHADER_FLOAT16_INT8_FEATURES);
    CHAIN(PART_DOT, dot, SHADER_INTEGER_DOT_PRODUCT_FEATURES);
    CHAIN(PART_MATRIX, matrix, COOPERATIVE_MATRIX_FEATURES_KHR);
    CHAIN(PART_MEMORY_MODEL, memory_model, VULKAN_MEMORY_MODEL_FEATURES);
    CHAIN(PART_FULL_SUBGROUPS, subgroups, SUBGROUP_SIZE_CONTROL_FEATURES);
#undef CHAIN
    device->vk.GetPhysicalDeviceFeatures2(
        device->physical, &(VkPhysicalDeviceFeatures2){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                                       .pNext = features->first});
}

bool vulkan_query_device(struct vulkan_device *device, int index)
{
    const struct vulkan *vk = &device->vk;
    VkPhysicalDevice all[MAX_DEVICES];
    uint32_t count = LENGTH(all);
    if (vk->EnumeratePhysicalDevices(vk->instance, &count, all) < 0 || (uint32_t)index >= count)
        return false;
    *device = (struct vulkan_device){.vk = *vk, .physical = all[index], .queue_family = UNKNOWN};
    vk->GetPhysicalDeviceProperties(device->physical, &device->properties);
    vk->GetPhysicalDeviceMemoryProperties(device->physical, &device->memory);
    device->version = MIN(vk->version, device->properties.apiVersion);
    if (vk->GetPhysicalDeviceFeatures2) {
        find_parts(device);
        find_features(device);
    }
    VkQueueFamilyProperties families[MAX_QUEUE_FAMILIES];
    count = LENGTH(families);
    vk->GetPhysicalDeviceQueueFamilyProperties(device->physical, &count, families);
    while (count--)
        if (families[count].queueFlags & VK_QUEUE_COMPUTE_BIT)
            device->queue_family = (int)count;
    return true;
}
