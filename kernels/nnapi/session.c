/* The suite through NNAPI, as small graphs on one device. */
#include "kernels/backend.h"

#include "kernels/nnapi/graph.h"
#include "probe/identity.h"

#include <stdlib.h>
#include <string.h>

enum { SMALLEST_MATMUL_DEPTH = 64 };

struct nnapi_session {
    struct nnapi_device device;
    struct operands operands;
    struct nnapi_layer layer;
    struct nnapi_graph graph;
    struct reason fault;
};

/* NNAPI does not say how a device computes, so only the CPU's fp16 is known to be emulated. */
static void ask_for_precisions(struct route *route)
{
    struct nnapi_device device;
    if (!nnapi_locate(route, &device, &route->reason)) {
        route->state = STATE_FAILED;
        return;
    }
    bool has_any = false;
    for (int precision = 0; precision < PRECISION_COUNT; precision++) {
        if (!nnapi_graph_is_supported(&device, precision))
            continue;
        has_any = true;
        route->precisions[precision] =
            route->software && precision == FP16 ? SUPPORT_EMULATED : SUPPORT_NATIVE;
        if (precision != FP32)
            ADD_ITEM(route->features, precision_words[precision]);
    }
    if (!has_any)
        route_refuse(route, STATE_UNSUPPORTED, REASON_GRAPH_REFUSED,
                     "it refuses a small convolution in fp32, fp16 and int8");
}

static int find(struct accel_profile *profile, struct accel_error *error)
{
    const int status = nnapi_find(profile, error);
    for (size_t i = 0; i < profile->device_count && !status; i++)
        ask_for_precisions(profile->devices[i].routes);
    return status;
}

/* Refusing the smallest matmul withdraws the precision. Any other refusal costs one test. */
static void refuse(struct nnapi_session *session, const char *how)
{
    const struct test *test = &session->operands.test;
    const bool smallest =
        test->kernel == KERNEL_MATMUL && test_depth(test) <= SMALLEST_MATMUL_DEPTH;
    reason_set(&session->fault, smallest ? REASON_BUILD_FAILED : REASON_GRAPH_REFUSED,
               "it refuses a graph of %s in %s%s", session->layer.name,
               precision_words[test->precision], how);
}

static bool check(struct nnapi_session *session, const char *action)
{
    const int error = session->graph.error;
    char how[64];
    if (error == NNAPI_OUT_OF_MEMORY)
        reason_set(&session->fault, REASON_OUT_OF_MEMORY, "the driver ran out of memory while %s",
                   action);
    else if (error == NNAPI_EXHAUSTED_FOR_NOW || error == NNAPI_EXHAUSTED)
        reason_set(&session->fault, REASON_OUT_OF_MEMORY,
                   "the driver ran out of resources while %s", action);
    else if (error == NNAPI_DEAD_OBJECT || error == NNAPI_UNAVAILABLE_DEVICE)
        reason_set(&session->fault, REASON_DEVICE_LOST, "the driver's service was lost while %s",
                   action);
    else if (error == NNAPI_BAD_DATA || error == NNAPI_OP_FAILED)
        refuse(session, SET_TEXT(how, ", with %s while %s",
                                 error == NNAPI_BAD_DATA ? "BAD_DATA" : "OP_FAILED", action));
    else if (error)
        refuse(session, SET_TEXT(how, ", with error %d while %s", error, action));
    return !error;
}

static bool take_fault(void *opaque, struct reason *fault)
{
    struct nnapi_session *session = opaque;
    if (!session->fault.code)
        return false;
    *fault = session->fault;
    session->fault = (struct reason){0};
    return true;
}

static int name_layer(void *session, const struct test *test,
                      const char *names[MAX_KERNEL_VARIANTS])
{
    struct nnapi_layer layer;
    (void)session;
    const bool planned = nnapi_layer_plan(&layer, test);
    names[0] = layer.name;
    return planned;
}

static enum prepare_result prepare(void *opaque, const struct operands *operands,
                                   const char **implementation)
{
    struct nnapi_session *session = opaque;
    nnapi_graph_release(&session->graph);
    session->operands = *operands;
    if (!nnapi_layer_plan(&session->layer, &operands->test))
        return NO_SUCH_KERNEL;
    *implementation = session->layer.name;
    return nnapi_layer_fill(&session->layer, operands) ? PREPARED : NO_ROOM;
}

static bool build_chain(void *opaque, int layers)
{
    struct nnapi_session *session = opaque;
    if (!nnapi_graph_build(&session->graph, layers)) {
        if (check(session, "building"))
            refuse(session, "");
        return false;
    }
    nnapi_graph_compile(&session->graph);
    return check(session, "compiling");
}

static bool build_alone(void *opaque, const char *variant)
{
    const struct nnapi_layer *layer = &((struct nnapi_session *)opaque)->layer;
    (void)variant;
    memset(layer->output.data, POISON, nnapi_layer_bytes_of(layer, &layer->output));
    return build_chain(opaque, 1);
}

static void run(void *opaque, int repeats)
{
    struct nnapi_session *session = opaque;
    while (repeats-- && !session->graph.error)
        nnapi_graph_run(&session->graph);
    check(session, "running");
}

static void fetch(void *opaque)
{
    const struct nnapi_session *session = opaque;
    nnapi_layer_fetch(&session->layer, &session->operands);
}

static double output_step(void *opaque)
{
    return nnapi_layer_output_step(&((struct nnapi_session *)opaque)->layer);
}

static void close_session(void *opaque)
{
    struct nnapi_session *session = opaque;
    nnapi_graph_release(&session->graph);
    free(session);
}

static void *open_session(const struct device *device, const struct route *route,
                          const char *cache_folder, struct reason *reason)
{
    struct nnapi_session *session = calloc(1, sizeof *session);
    (void)device, (void)cache_folder;
    if (!session) {
        reason_set(reason, REASON_OUT_OF_MEMORY, "there is no memory to measure in");
        return NULL;
    }
    session->graph = (struct nnapi_graph){.device = &session->device, .layer = &session->layer};
    if (nnapi_locate(route, &session->device, reason))
        return session;
    free(session);
    return NULL;
}

const struct backend nnapi_backend = {
    .find = find,
    .open = open_session,
    .close = close_session,
    .prepare = prepare,
    .run = run,
    .driver = &(const struct driver_ops){name_layer, build_alone, fetch, .take_fault = take_fault},
    .graphs = &(const struct graph_ops){build_chain, output_step},
};
