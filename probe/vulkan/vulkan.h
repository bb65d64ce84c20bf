/* Vulkan 1.0 and later through its loader, which is opened at run time. */
#pragma once

#include "core/profile.h"
#include "probe/vulkan/abi.h"

/* All are in Vulkan 1.0. */
// clang-format off
#define VULKAN_FUNCTIONS(X)                                                                        \
    X(DestroyInstance) X(EnumeratePhysicalDevices) X(EnumerateDeviceExtensionProperties)           \
    X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceMemoryProperties)                            \
    X(GetPhysicalDeviceQueueFamilyProperties) X(CreateDevice) X(DestroyDevice) X(GetDeviceQueue)   \
    X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(AllocateMemory)              \
    X(FreeMemory) X(BindBufferMemory) X(MapMemory) X(CreateShaderModule) X(DestroyShaderModule)    \
    X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout) X(CreatePipelineLayout)             \
    X(DestroyPipelineLayout) X(CreatePipelineCache) X(GetPipelineCacheData)                        \
    X(DestroyPipelineCache) X(CreateComputePipelines) X(DestroyPipeline) X(CreateDescriptorPool)   \
    X(DestroyDescriptorPool) X(AllocateDescriptorSets) X(UpdateDescriptorSets)                     \
    X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) X(BeginCommandBuffer)     \
    X(EndCommandBuffer) X(CmdBindPipeline) X(CmdBindDescriptorSets) X(CmdPushConstants)            \
    X(CmdDispatch) X(CmdCopyBuffer) X(CmdPipelineBarrier) X(CreateFence) X(DestroyFence)           \
    X(ResetFences) X(WaitForFences) X(QueueSubmit)
// clang-format on

/* These are NULL where the loader lacks them. */
// clang-format off
#define VULKAN_LATER_FUNCTIONS(X)                                                                  \
    X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceFeatures2)                                  \
    X(GetPhysicalDeviceMemoryProperties2) X(GetPhysicalDeviceCooperativeMatrixPropertiesKHR)
// clang-format on

struct vulkan {
    VkInstance instance;
    uint32_t version;
#define X(name) PFN_vk##name name;
    VULKAN_FUNCTIONS(X)
    VULKAN_LATER_FUNCTIONS(X)
#undef X
};

/* What we use beyond 1.0: each is an extension, and most are in some later version. */
enum vulkan_part {
    PART_NARROW_TYPES,
    PART_DOT,
    PART_MATRIX,
    PART_MEMORY_MODEL,
    PART_FULL_SUBGROUPS,
    PART_SUBSET, /* a device that has it may be opened only with it */
    LAST_ENABLED_PART = PART_SUBSET,
    PART_DRIVER,
    PART_PCI,
    PART_BUDGET,
    PART_AMD_UNITS,
    PART_NVIDIA_UNITS,
    PART_ARM_UNITS,
    PART_COUNT,
};

extern const struct vulkan_extension {
    const char *name;
    uint32_t core_since; /* or 0 */
} vulkan_extensions[PART_COUNT];

/* A chain for vkGetPhysicalDeviceFeatures2 and vkCreateDevice, so it cannot be copied. */
struct vulkan_features {
    void *first;
    VkPhysicalDeviceShaderFloat16Int8Features narrow;
    VkPhysicalDeviceShaderIntegerDotProductFeatures dot;
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix;
    VkPhysicalDeviceVulkanMemoryModelFeatures memory_model;
    VkPhysicalDeviceSubgroupSizeControlFeatures subgroups;
};

struct vulkan_device {
    struct vulkan vk;
    VkPhysicalDevice physical;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties memory;
    uint32_t version;           /* that both it and the loader have */
    unsigned parts, extensions; /* sets of enum vulkan_part: those that it has, and those as such */
    struct vulkan_features features;
    int queue_family; /* the first that computes, or UNKNOWN */
};

/* The loader shows portability drivers, which lack parts of Vulkan, only to those who ask. */
enum vulkan_drivers { DRIVERS_CONFORMANT, DRIVERS_ALL };

/* In vulkan_loader.c. Fills `status` when there is no loader or no driver. */
bool vulkan_open(struct vulkan *vk, enum vulkan_drivers drivers, struct api_status *status);
/* Fills in the rest of `device`, whose `vk` is open. False past the last one. */
bool vulkan_query_device(struct vulkan_device *device, int index);
/* Sets the type of a structure that starts with sType and pNext, and puts it first in the chain. */
void vulkan_chain(void **first, void *structure, VkStructureType type);

/* Adds a device with one route for each that the loader has, and the API's status. */
int vulkan_find(struct accel_profile *profile, struct accel_error *error);

/* The device behind a route that vulkan_find gave. The caller destroys device->vk.instance. */
bool vulkan_locate(const struct device *listed, const struct route *route,
                   struct vulkan_device *device, struct reason *reason);
