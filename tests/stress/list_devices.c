/* An application that a test can make setuid. It lists the devices with the worker that it is
 * given. */
#include "accel_probe.h"

#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const struct accel_options options = {.size = sizeof options, .worker_path = argv[argc - 1]};
    struct accel_profile *profile;
    char *cache;
    const int status = accel_list(&options, &profile, NULL);
    accel_cache_path(&options, &cache, NULL);
    dprintf(STDOUT_FILENO, "secure %lu, cache %s\n%s", getauxval(AT_SECURE), cache ? cache : "none",
            accel_profile_format(profile, ACCEL_FORMAT_TEXT, 0));
    _exit(status); /* LeakSanitizer cannot look into a setuid process */
}
