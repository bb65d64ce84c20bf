/* What a fake Vulkan device says of itself. Its facts have the names of the structures' members;
 * `extensions` is a list of names. */
#pragma once

#include "probe/vulkan/abi.h"
#include "tests/fakes/icd/script.h"

/* The loader keeps its table in the first word of an object that it dispatches on. */
struct handle {
    uintptr_t loader_data;
    const json_t *facts;
};

void get_properties(const struct handle *device, VkPhysicalDeviceProperties *properties);
void get_properties2(const struct handle *device, VkPhysicalDeviceProperties2 *properties);
void get_features2(const struct handle *device, VkPhysicalDeviceFeatures2 *features);
void get_memory(const struct handle *device, VkPhysicalDeviceMemoryProperties *memory);
void get_memory2(const struct handle *device, VkPhysicalDeviceMemoryProperties2 *memory);
void get_queues(const struct handle *device, uint32_t *count, VkQueueFamilyProperties *families);
VkResult get_extensions(const struct handle *device, const char *layer, uint32_t *count,
                        VkExtensionProperties *extensions);
