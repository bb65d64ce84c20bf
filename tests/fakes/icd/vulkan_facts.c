#include "tests/fakes/icd/vulkan_facts.h"

#include <string.h>

struct member {
    const char *name;
    size_t offset, bytes, item_bytes;
    VkStructureType type;
};

#define MEMBER(type_, owner, path, name, item)                                                     \
    {                                                                                              \
#name, offsetof(VkPhysicalDevice##owner, path name),                                       \
            sizeof(((VkPhysicalDevice##owner *)0)->path name), item,                               \
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type_                                              \
    }
#define CORE(name, item) MEMBER(PROPERTIES_2, Properties2, properties., name, item)
#define LIMIT(name) MEMBER(PROPERTIES_2, Properties2, properties.limits., name, 4)
#define LATER(type_, owner, name, item) MEMBER(type_, owner, , name, item)

static const struct member members[] = {
    CORE(apiVersion, 4),
    CORE(driverVersion, 4),
    CORE(vendorID, 4),
    CORE(deviceID, 4),
    CORE(deviceType, 4),
    CORE(deviceName, 0),
    LIMIT(maxStorageBufferRange),
    LIMIT(maxComputeSharedMemorySize),
    LIMIT(maxComputeWorkGroupInvocations),
    LIMIT(maxComputeWorkGroupSize),
    LATER(ID_PROPERTIES, IDProperties, deviceUUID, 1),
    LATER(SUBGROUP_PROPERTIES, SubgroupProperties, subgroupSize, 4),
    LATER(MAINTENANCE_3_PROPERTIES, Maintenance3Properties, maxMemoryAllocationSize, 8),
    LATER(DRIVER_PROPERTIES, DriverProperties, driverID, 4),
    LATER(DRIVER_PROPERTIES, DriverProperties, driverName, 0),
    LATER(DRIVER_PROPERTIES, DriverProperties, driverInfo, 0),
    LATER(PCI_BUS_INFO_PROPERTIES_EXT, PCIBusInfoPropertiesEXT, pciDomain, 4),
    LATER(PCI_BUS_INFO_PROPERTIES_EXT, PCIBusInfoPropertiesEXT, pciBus, 4),
    LATER(PCI_BUS_INFO_PROPERTIES_EXT, PCIBusInfoPropertiesEXT, pciDevice, 4),
    LATER(PCI_BUS_INFO_PROPERTIES_EXT, PCIBusInfoPropertiesEXT, pciFunction, 4),
    LATER(SHADER_INTEGER_DOT_PRODUCT_PROPERTIES, ShaderIntegerDotProductProperties,
          integerDotProduct4x8BitPackedSignedAccelerated, 4),
    LATER(SHADER_INTEGER_DOT_PRODUCT_PROPERTIES, ShaderIntegerDotProductProperties,
          integerDotProduct4x8BitPackedMixedSignednessAccelerated, 4),
    LATER(SHADER_CORE_PROPERTIES_2_AMD, ShaderCoreProperties2AMD, activeComputeUnitCount, 4),
    LATER(SHADER_SM_BUILTINS_PROPERTIES_NV, ShaderSMBuiltinsPropertiesNV, shaderSMCount, 4),
    LATER(SHADER_CORE_BUILTINS_PROPERTIES_ARM, ShaderCoreBuiltinsPropertiesARM, shaderCoreCount, 4),
    LATER(MEMORY_BUDGET_PROPERTIES_EXT, MemoryBudgetPropertiesEXT, heapBudget, 8),
    LATER(SHADER_FLOAT16_INT8_FEATURES, ShaderFloat16Int8Features, shaderFloat16, 4),
    LATER(SHADER_FLOAT16_INT8_FEATURES, ShaderFloat16Int8Features, shaderInt8, 4),
    LATER(SHADER_INTEGER_DOT_PRODUCT_FEATURES, ShaderIntegerDotProductFeatures,
          shaderIntegerDotProduct, 4),
    LATER(COOPERATIVE_MATRIX_FEATURES_KHR, CooperativeMatrixFeaturesKHR, cooperativeMatrix, 4),
};

static void fill_member(char *place, const struct member *member, const json_t *value)
{
    memset(place, 0, member->bytes);
    if (!member->item_bytes && json_is_string(value))
        strncpy(place, json_string_value(value), member->bytes - 1);
    for (size_t i = 0; member->item_bytes && i < member->bytes / member->item_bytes; i++) {
        const uint64_t number = number_of(json_is_array(value) ? json_array_get(value, i) : value);
        memcpy(place + i * member->item_bytes, &number, member->item_bytes); /* little-endian */
    }
}

static void fill_chain(const struct handle *device, void *first)
{
    for (VkBaseOutStructure *link = first; link; link = link->pNext)
        FOR_EACH(member, members, LENGTH(members))
            if (member->type == link->sType)
                fill_member((char *)link + member->offset, member,
                            json_object_get(device->facts, member->name));
}

void get_properties2(const struct handle *device, VkPhysicalDeviceProperties2 *properties)
{
    properties->properties = (VkPhysicalDeviceProperties){0};
    fill_chain(device, properties);
}

void get_properties(const struct handle *device, VkPhysicalDeviceProperties *properties)
{
    VkPhysicalDeviceProperties2 whole = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    get_properties2(device, &whole);
    *properties = whole.properties;
}

void get_features2(const struct handle *device, VkPhysicalDeviceFeatures2 *features)
{
    fill_chain(device, features);
}

void get_memory(const struct handle *device, VkPhysicalDeviceMemoryProperties *memory)
{
    const json_t *heaps = json_object_get(device->facts, "memoryHeaps"),
                 *types = json_object_get(device->facts, "memoryTypes");
    *memory = (VkPhysicalDeviceMemoryProperties){.memoryHeapCount = json_array_size(heaps),
                                                 .memoryTypeCount =
                                                     json_array_size(types ? types : heaps)};
    for (uint32_t i = 0; i < memory->memoryHeapCount; i++) {
        const json_t *heap = json_array_get(heaps, i);
        memory->memoryHeaps[i] = (VkMemoryHeap){
            number_in(heap, "size") + (number_in(heap, "MiB") << 20), number_in(heap, "flags")};
        /* Unless the facts say otherwise, each heap has one type, which the host can map. */
        memory->memoryTypes[i] =
            (VkMemoryType){memory->memoryHeaps[i].flags | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                               VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
                           i};
    }
    for (size_t i = 0; i < json_array_size(types); i++)
        memory->memoryTypes[i] =
            (VkMemoryType){number_in(json_array_get(types, i), "propertyFlags"),
                           number_in(json_array_get(types, i), "heapIndex")};
}

void get_memory2(const struct handle *device, VkPhysicalDeviceMemoryProperties2 *memory)
{
    get_memory(device, &memory->memoryProperties);
    fill_chain(device, memory);
}

void get_queues(const struct handle *device, uint32_t *count, VkQueueFamilyProperties *families)
{
    const json_t *flags = json_object_get(device->facts, "queueFlags");
    *count = 1;
    if (families)
        *families = (VkQueueFamilyProperties){flags ? number_of(flags) : VK_QUEUE_COMPUTE_BIT,
                                              .queueCount = 1};
}

VkResult get_extensions(const struct handle *device, const char *layer, uint32_t *count,
                        VkExtensionProperties *extensions)
{
    (void)layer;
    const json_t *names = json_object_get(device->facts, "extensions");
    *count = extensions ? MIN(*count, json_array_size(names)) : json_array_size(names);
    for (uint32_t i = 0; extensions && i < *count; i++) {
        extensions[i] = (VkExtensionProperties){.specVersion = 1};
        strncpy(extensions[i].extensionName, json_string_value(json_array_get(names, i)),
                VK_MAX_EXTENSION_NAME_SIZE - 1);
    }
    return VK_SUCCESS;
}
