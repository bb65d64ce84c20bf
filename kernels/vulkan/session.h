/* Vulkan as a backend. */
#pragma once

#include "kernels/gpu/gpu.h"
#include "probe/vulkan/vulkan.h"

extern const struct backend vulkan_backend;

struct vulkan_buffer {
    VkBuffer handle;
    VkDeviceMemory memory;
};

struct vulkan_session {
    struct gpu gpu;
    struct vulkan_device at;
    VkDevice device;
    VkQueue queue;
    VkCommandPool command_pool;
    VkCommandBuffer commands;
    VkFence fence;

    struct vulkan_buffer buffers[SLOT_COUNT], staging;
    void *staged;

    VkDescriptorSetLayout set_layout;
    VkDescriptorPool set_pool;
    VkDescriptorSet set;
    VkPipelineLayout layout;
    VkPipelineCache cache;
    size_t cached_bytes;
    VkPipeline pipelines[ARITHMETIC_COUNT][VARIANT_COUNT];
    struct gpu_launch launch;
};

/* Turns an error into the session's fault. */
bool vulkan_check(struct vulkan_session *session, const char *action, VkResult result);

/* Calls a function that makes an object. If it fails, the handle is null rather than undefined. */
#define VULKAN_CREATE(session, function, handle, ...)                                              \
    vulkan_null_on_error((session)->at.vk.function((session)->device, __VA_ARGS__, NULL, handle),  \
                         handle)
VkResult vulkan_null_on_error(VkResult result, void *handle);

/* Commands are recorded between these two. They see all earlier work, and are done on return. */
bool vulkan_begin(struct vulkan_session *session);
void vulkan_submit(struct vulkan_session *session, const char *action);
/* What was written at the `before` stages can be used at the `after` ones. */
void vulkan_barrier(struct vulkan_session *session, VkPipelineStageFlags before,
                    VkPipelineStageFlags after);

/* In buffers.c. */
void vulkan_open_buffers(struct vulkan_session *session);
void vulkan_close_buffers(struct vulkan_session *session);
void vulkan_allocate(struct gpu *gpu, const size_t bytes[SLOT_COUNT]);
void vulkan_write(struct gpu *gpu, enum gpu_slot slot, const void *data, size_t bytes);
void vulkan_read(struct gpu *gpu, enum gpu_slot slot, void *data, size_t bytes);

/* In pipelines.c. */
void vulkan_open_pipelines(struct vulkan_session *session);
void vulkan_close_pipelines(struct vulkan_session *session);
bool vulkan_load(struct gpu *gpu, const struct gpu_launch *launch);
void vulkan_launch(struct gpu *gpu, int repeats);
