/* Operands live in the device's own memory, and travel through one buffer that the host maps. */
#include "kernels/vulkan/session.h"

#include <string.h>

enum {
    STAGING_BYTES = 8 << 20,
    MAPPED = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    COPIED = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
};

struct buffer_usage {
    VkBufferUsageFlags usage;
    VkMemoryPropertyFlags best, enough;
};

static const struct buffer_usage for_operands = {.usage =
                                                     COPIED | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,
                                                 .best = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
                                                 .enough = 0};
/* The host reads uncached memory very slowly. */
static const struct buffer_usage for_staging = {
    .usage = COPIED, .best = MAPPED | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, .enough = MAPPED};

/* Drivers list the plainest and fastest types first. */
static int find_type(const VkPhysicalDeviceMemoryProperties *memory, uint32_t allowed,
                     VkMemoryPropertyFlags wanted)
{
    for (uint32_t i = 0; i < MIN(memory->memoryTypeCount, VK_MAX_MEMORY_TYPES); i++)
        if (allowed & BIT(i) && (memory->memoryTypes[i].propertyFlags & wanted) == wanted)
            return (int)i;
    return UNKNOWN;
}

static VkResult create_buffer(struct vulkan_session *session, const struct buffer_usage *purpose,
                              size_t bytes, struct vulkan_buffer *buffer)
{
    const struct vulkan *vk = &session->at.vk;
    const VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = bytes,
                                     .usage = purpose->usage};
    VkResult result = VULKAN_CREATE(session, CreateBuffer, &buffer->handle, &info);
    if (result)
        return result;
    VkMemoryRequirements needs;
    vk->GetBufferMemoryRequirements(session->device, buffer->handle, &needs);
    int type = find_type(&session->at.memory, needs.memoryTypeBits, purpose->best);
    if (type == UNKNOWN)
        type = find_type(&session->at.memory, needs.memoryTypeBits, purpose->enough);
    if (type == UNKNOWN)
        return VK_ERROR_FEATURE_NOT_PRESENT;
    const VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                         .allocationSize = needs.size, .memoryTypeIndex = type};
    result = VULKAN_CREATE(session, AllocateMemory, &buffer->memory, &memory);
    return result ? result
                  : vk->BindBufferMemory(session->device, buffer->handle, buffer->memory, 0);
}

static void destroy_buffer(struct vulkan_session *session, struct vulkan_buffer *buffer)
{
    session->at.vk.DestroyBuffer(session->device, buffer->handle, NULL);
    session->at.vk.FreeMemory(session->device, buffer->memory, NULL);
    *buffer = (struct vulkan_buffer){0};
}

void vulkan_open_buffers(struct vulkan_session *session)
{
    VkResult result = create_buffer(session, &for_staging, STAGING_BYTES, &session->staging);
    if (!result)
        result = session->at.vk.MapMemory(session->device, session->staging.memory, 0,
                                          VK_WHOLE_SIZE, 0, &session->staged);
    vulkan_check(session, "allocating", result);
}

void vulkan_close_buffers(struct vulkan_session *session)
{
    FOR_EACH(buffer, session->buffers, SLOT_COUNT)
        destroy_buffer(session, buffer);
    destroy_buffer(session, &session->staging);
}

void vulkan_allocate(struct gpu *gpu, const size_t bytes[SLOT_COUNT])
{
    struct vulkan_session *session = (struct vulkan_session *)gpu;
    VkDescriptorBufferInfo places[SLOT_COUNT];
    VkWriteDescriptorSet writes[SLOT_COUNT];
    FOR_EACH(buffer, session->buffers, SLOT_COUNT)
        destroy_buffer(session, buffer);
    for (uint32_t slot = 0; slot < SLOT_COUNT; slot++) {
        struct vulkan_buffer *buffer = &session->buffers[slot];
        if (!vulkan_check(session, "allocating",
                          create_buffer(session, &for_operands, bytes[slot], buffer)))
            return;
        places[slot] = (VkDescriptorBufferInfo){buffer->handle, 0, VK_WHOLE_SIZE};
        writes[slot] = (VkWriteDescriptorSet){
            VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
            .dstSet = session->set,
            .dstBinding = slot,
            .descriptorCount = 1,
            .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
            .pBufferInfo = &places[slot],
        };
    }
    session->at.vk.UpdateDescriptorSets(session->device, SLOT_COUNT, writes, 0, NULL);
}

void vulkan_write(struct gpu *gpu, enum gpu_slot slot, const void *data, size_t bytes)
{
    struct vulkan_session *session = (struct vulkan_session *)gpu;
    for (size_t done = 0; done < bytes && vulkan_begin(session); done += STAGING_BYTES) {
        const VkBufferCopy piece = {.dstOffset = done, .size = MIN(bytes - done, STAGING_BYTES)};
        memcpy(session->staged, (const char *)data + done, piece.size);
        session->at.vk.CmdCopyBuffer(session->commands, session->staging.handle,
                                     session->buffers[slot].handle, 1, &piece);
        vulkan_submit(session, "uploading");
    }
}

void vulkan_read(struct gpu *gpu, enum gpu_slot slot, void *data, size_t bytes)
{
    struct vulkan_session *session = (struct vulkan_session *)gpu;
    for (size_t done = 0; done < bytes && vulkan_begin(session); done += STAGING_BYTES) {
        const VkBufferCopy piece = {.srcOffset = done, .size = MIN(bytes - done, STAGING_BYTES)};
        session->at.vk.CmdCopyBuffer(session->commands, session->buffers[slot].handle,
                                     session->staging.handle, 1, &piece);
        vulkan_barrier(session, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT);
        vulkan_submit(session, "downloading");
        if (gpu_ok(gpu))
            memcpy((char *)data + done, session->staged, piece.size);
    }
}
