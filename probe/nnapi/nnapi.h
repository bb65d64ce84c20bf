/* Android's Neural Networks API, which is opened at run time. A route's driver is the name by which
 * an application asks for the device. */
#pragma once

#include "core/profile.h"
#include "probe/nnapi/abi.h"

struct nnapi_device {
    struct nnapi nn;
    void *handle;
};

/* Adds a device with one route for each that NNAPI lists, and the API's status. The routes have no
 * precisions yet: only a graph can ask for those. */
int nnapi_find(struct accel_profile *profile, struct accel_error *error);

/* The device behind a route that nnapi_find gave, in this process or an earlier one. */
bool nnapi_locate(const struct route *route, struct nnapi_device *device, struct reason *reason);
