/* Diagnoses, as JSON. */
#pragma once

#include "tests/support/support.h"

/* Parts of written profiles. */
#define GPU(fields, routes) "{'id': 'gpu0', 'kind': 'dgpu', " fields ", 'routes': [" routes "]}"
#define READY(api) "{'api': '" api "', 'peaks': {'fp32_gflops': 900}}"
#define NOT(api, state, code)                                                                      \
    "{'api': '" api "', 'state': '" state "', 'reason': {'code': '" code "', 'message': 'x'}}"
#define RADEON_WITH(routes) GPU("'arch': 'gfx1100'", routes)
#define GEFORCE_WITH(routes) GPU("'pci_id': '10de:2484'", routes)
#define ON_DEBIAN "'distribution': 'debian'"

/* The path of a profile with a CPU, these fields of the host and these devices, with ' for ". */
const char *profile_with(const char *host, const char *devices);
json_t *diagnosis_of(const char *profile);
json_t *diagnosis_with(const char *host, const char *devices);
/* `more` is members of the profile, which follow its host. */
json_t *diagnosis_edited(const char *host, const char *devices, const char *more);

/* The finding on an API or a runtime, for the device at that place. */
json_t *finding_on(json_t *diagnosis, size_t device, const char *subject);
/* That finding or the one of its other APIs that is through this API; or NULL. */
json_t *finding_through(json_t *best, const char *api);
/* "fixable no_driver" */
const char *verdict_shown(json_t *finding);
/* Its steps' commands, with "; " between them. */
const char *commands_shown(json_t *finding);

#define assert_verdict(diagnosis, device, subject, expected)                                       \
    assert_string_equal(verdict_shown(finding_on(diagnosis, device, subject)), expected)
#define assert_commands(diagnosis, device, subject, expected)                                      \
    assert_string_equal(commands_shown(finding_on(diagnosis, device, subject)), expected)
#define assert_lacks(text, part)                                                                   \
    (strstr(text, part) ? fail_msg("\"%s\" in:\n%s", part, text) : (void)0)

#define TORCH_INDEX "pip install torch --index-url https://download.pytorch.org/whl/"
