/* Runtimes that number or pick the GPUs in a way of their own. */
#pragma once

#include "select/runtimes.h"

/* The place of a Vulkan route among the adapters of Dawn, which is WebGPU in both ONNX Runtime and
 * LiteRT. */
int adapters_dawn_index(const struct accel_profile *profile, const struct device *device,
                        const struct route *route);

/* The other GPU that the execution provider would take by itself; NULL if it takes this one, or can
 * be told. */
const struct device *adapters_taken_instead(const struct accel_profile *profile,
                                            const struct execution_provider *provider,
                                            const struct device *device, const struct route *route);
