/* A Vulkan driver. It does each command as it is recorded. Its faults can also be at `create`: of
 * any object that holds nothing here, such as a fence. */
#include "base/text.h"
#include "tests/fakes/icd/chip.h"
#include "tests/fakes/icd/vulkan_facts.h"

#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { LOADER_MAGIC = 0x01CDC0DE, MOST_DEVICES = 8, INTERFACE_VERSION = 5 };

#define BINARY "compiled"
#define RUBBISH ((void *)&instance)
#define SUBSET "VK_KHR_portability_subset"

struct buffer {
    size_t bytes;
    char *memory;
};

static struct handle instance, physical[MOST_DEVICES], device, queue, commands;
static struct dispatch current;
static bool has_cached_code;

static VkResult result_for(enum fault fault)
{
    static const VkResult results[] = {[FAULT_OUT_OF_MEMORY] = VK_ERROR_OUT_OF_DEVICE_MEMORY,
                                       [FAULT_LOST] = VK_ERROR_DEVICE_LOST,
                                       [FAULT_ERROR] = VK_ERROR_INITIALIZATION_FAILED};
    return results[fault];
}

static VkResult hand_out(struct handle *handle, struct handle **into)
{
    handle->loader_data = LOADER_MAGIC;
    *into = handle;
    return VK_SUCCESS;
}

static VkResult succeed(void)
{
    return VK_SUCCESS;
}

/* A call that fails may leave anything in its result. */
static VkResult create_nothing(void *owner, const void *info, const void *allocator, void **into)
{
    const VkResult result = result_for(fault_at("create", ""));
    *into = result ? RUBBISH : &current;
    return result;
}

static void destroy_nothing(void *owner, void *object, const void *allocator)
{
    if (object == RUBBISH)
        abort();
}

static void destroy(void *owner, void *object, const void *allocator)
{
    destroy_nothing(owner, object, allocator);
    free(object);
}

static VkResult get_version(uint32_t *version)
{
    *version = VK_API_VERSION_1_3;
    return VK_SUCCESS;
}

static VkResult get_instance_extensions(const char *layer, uint32_t *count,
                                        VkExtensionProperties *extensions)
{
    *count = 1;
    if (extensions)
        *extensions = (VkExtensionProperties){"VK_KHR_get_physical_device_properties2", 1};
    return VK_SUCCESS;
}

static VkResult create_instance(const void *info, const void *allocator, struct handle **into)
{
    return hand_out(&instance, into);
}

static VkResult list_devices(void *owner, uint32_t *count, struct handle **into)
{
    const json_t *all = json_object_get(script, "devices");
    *count = MIN(json_array_size(all), into ? *count : MOST_DEVICES);
    for (uint32_t i = 0; into && i < *count; i++) {
        physical[i].facts = json_array_get(all, i);
        hand_out(&physical[i], &into[i]);
    }
    return result_for(fault_at("list", ""));
}

static bool lacks_subset(const struct handle *owner, const VkDeviceCreateInfo *info)
{
    const json_t *offered = json_object_get(owner->facts, "extensions");
    bool lacks = false;
    for (size_t i = 0; i < json_array_size(offered); i++)
        lacks |= strcmp(json_string_value(json_array_get(offered, i)), SUBSET) == 0;
    FOR_EACH(name, info->ppEnabledExtensionNames, info->enabledExtensionCount)
        lacks &= strcmp(*name, SUBSET) != 0;
    return lacks;
}

static VkResult create_device(const struct handle *owner, const VkDeviceCreateInfo *info,
                              const void *allocator, struct handle **into)
{
    if (lacks_subset(owner, info))
        return VK_ERROR_EXTENSION_NOT_PRESENT;
    const VkResult result = result_for(fault_at("open", ""));
    return result ? result : hand_out(&device, into);
}

static void get_queue(void *owner, uint32_t family, uint32_t index, struct handle **into)
{
    hand_out(&queue, into);
}

static VkResult allocate_commands(void *owner, const void *info, struct handle **into)
{
    return hand_out(&commands, into);
}

static VkResult allocate_sets(void *owner, const void *info, void **into)
{
    return create_nothing(owner, info, NULL, into);
}

static VkResult create_buffer(void *owner, const VkBufferCreateInfo *info, const void *allocator,
                              struct buffer **into)
{
    *into = calloc(1, sizeof **into);
    (*into)->bytes = info->size;
    return VK_SUCCESS;
}

static void get_needs(void *owner, const struct buffer *buffer, VkMemoryRequirements *needs)
{
    *needs = (VkMemoryRequirements){buffer->bytes, 16, ~0U};
}

static VkResult allocate(void *owner, const VkMemoryAllocateInfo *info, const void *allocator,
                         void **into)
{
    const VkResult result = result_for(fault_at("allocate", ""));
    *into = result ? RUBBISH : malloc(info->allocationSize);
    return result;
}

static VkResult bind_memory(void *owner, struct buffer *buffer, char *memory, VkDeviceSize offset)
{
    buffer->memory = memory;
    return VK_SUCCESS;
}

static VkResult map(void *owner, void *memory, VkDeviceSize offset, VkDeviceSize bytes,
                    VkFlags flags, void **into)
{
    *into = memory;
    return VK_SUCCESS;
}

/* A shader names its block of constants after itself: tiled_fp32. */
static VkResult create_module(void *owner, const VkShaderModuleCreateInfo *info,
                              const void *allocator, char **into)
{
    enum { HEADER_WORDS = 5, OP_NAME = 5 };
    for (size_t at = HEADER_WORDS; at < info->codeSize / 4; at += info->pCode[at] >> 16) {
        const char *name = (const char *)&info->pCode[at + 2];
        if ((info->pCode[at] & 0xFFFF) == OP_NAME && strchr(name, '_') &&
            list_has("fp32,fp16,half,int8,dot", strchr(name, '_') + 1) &&
            !starts_with(name, "add_")) {
            *into = strdup(name);
            return VK_SUCCESS;
        }
    }
    return VK_ERROR_UNKNOWN;
}

static VkResult create_cache(void *owner, const VkPipelineCacheCreateInfo *info,
                             const void *allocator, void **into)
{
    has_cached_code = info->initialDataSize == sizeof BINARY &&
                      memcmp(info->pInitialData, BINARY, sizeof BINARY) == 0;
    return create_nothing(owner, info, allocator, into);
}

static VkResult get_cache(void *owner, void *cache, size_t *bytes, void *into)
{
    *bytes = sizeof BINARY;
    if (into)
        memcpy(into, BINARY, sizeof BINARY);
    return VK_SUCCESS;
}

static VkResult create_pipeline(void *owner, void *cache, uint32_t count,
                                const VkComputePipelineCreateInfo *info, const void *allocator,
                                char **into)
{
    const char *name = (const char *)info->stage.module;
    if (!has_cached_code)
        log_line("build");
    const VkResult result = result_for(fault_at("build", name));
    *into = result ? NULL : strdup(name);
    return result;
}

static void update_sets(void *owner, uint32_t count, const VkWriteDescriptorSet *writes,
                        uint32_t copy_count, const void *copies)
{
    FOR_EACH(write, writes, count)
        current.operands[write->dstBinding] = ((struct buffer *)write->pBufferInfo->buffer)->memory;
}

static void bind_pipeline(void *owner, VkPipelineBindPoint point, const char *name)
{
    SET_TEXT(current.kernel, "%s", name);
}

static void push_constants(void *owner, void *layout, VkFlags stages, uint32_t offset,
                           uint32_t bytes, const void *values)
{
    memcpy(current.shape, values, bytes);
}

static void dispatch(void)
{
    chip_launch(&current);
}

static void copy(void *owner, const struct buffer *from, const struct buffer *to, uint32_t count,
                 const VkBufferCopy *piece)
{
    memcpy(to->memory + piece->dstOffset, from->memory + piece->srcOffset, piece->size);
    if (to->memory == current.operands[2])
        chip_forget();
}

static VkResult wait_for_fence(void)
{
    return result_for(chip_finish());
}

static void *find(void *owner, const char *name);

static const struct {
    const char *names;
    void *function;
} functions[] = {
    {"EnumerateInstanceVersion", get_version},
    {"EnumerateInstanceExtensionProperties", get_instance_extensions},
    {"CreateInstance", create_instance},
    {"EnumeratePhysicalDevices", list_devices},
    {"GetPhysicalDeviceProperties", get_properties},
    {"GetPhysicalDeviceProperties2,GetPhysicalDeviceProperties2KHR", get_properties2},
    {"GetPhysicalDeviceFeatures2,GetPhysicalDeviceFeatures2KHR", get_features2},
    {"GetPhysicalDeviceMemoryProperties", get_memory},
    {"GetPhysicalDeviceMemoryProperties2,GetPhysicalDeviceMemoryProperties2KHR", get_memory2},
    {"GetPhysicalDeviceQueueFamilyProperties", get_queues},
    {"EnumerateDeviceExtensionProperties", get_extensions},
    {"GetDeviceProcAddr", find},
    {"CreateDevice", create_device},
    {"GetDeviceQueue", get_queue},
    {"AllocateCommandBuffers", allocate_commands},
    {"AllocateDescriptorSets", allocate_sets},
    {"CreateBuffer", create_buffer},
    {"GetBufferMemoryRequirements", get_needs},
    {"AllocateMemory", allocate},
    {"BindBufferMemory", bind_memory},
    {"MapMemory", map},
    {"CreateShaderModule", create_module},
    {"CreatePipelineCache", create_cache},
    {"GetPipelineCacheData", get_cache},
    {"CreateComputePipelines", create_pipeline},
    {"UpdateDescriptorSets", update_sets},
    {"CmdBindPipeline", bind_pipeline},
    {"CmdPushConstants", push_constants},
    {"CmdDispatch", dispatch},
    {"CmdCopyBuffer", copy},
    {"WaitForFences", wait_for_fence},
    {"DestroyBuffer,FreeMemory,DestroyShaderModule,DestroyPipeline", destroy},
    {"CreateDescriptorSetLayout,CreatePipelineLayout,CreateDescriptorPool,CreateCommandPool,"
     "CreateFence",
     create_nothing},
    {"DestroyDescriptorSetLayout,DestroyPipelineLayout,DestroyPipelineCache,DestroyDescriptorPool,"
     "DestroyCommandPool,DestroyFence",
     destroy_nothing},
    {"DestroyInstance,DestroyDevice,ResetFences,"
     "BeginCommandBuffer,EndCommandBuffer,CmdBindDescriptorSets,CmdPipelineBarrier,QueueSubmit,"
     "GetPhysicalDeviceFeatures,GetPhysicalDeviceFormatProperties,"
     "GetPhysicalDeviceImageFormatProperties,GetPhysicalDeviceSparseImageFormatProperties",
     succeed},
};

static void *find(void *owner, const char *name)
{
    for (size_t i = 0; i < LENGTH(functions); i++)
        if (list_has(functions[i].names, name + strlen("vk")))
            return functions[i].function;
    return NULL;
}

void *vk_icdGetInstanceProcAddr(void *owner, const char *name);
VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version);
void *vk_icdGetPhysicalDeviceProcAddr(void *owner, const char *name);

void *vk_icdGetInstanceProcAddr(void *owner, const char *name)
{
    return find(owner, name);
}

void *vk_icdGetPhysicalDeviceProcAddr(void *owner, const char *name)
{
    return NULL;
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version)
{
    *version = MIN(*version, INTERFACE_VERSION);
    return VK_SUCCESS;
}
