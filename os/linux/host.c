#include "os/host.h"

#include "os/file.h"
#include "os/os.h"

#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { MAX_CPUINFO_BYTES = 32 << 20 };

const char *os_root(void)
{
    return os_variable("HWLOC_FSROOT") ? os_variable("HWLOC_FSROOT") : "";
}

/* Returns "mains", "battery", or "" on a machine that does not say. */
static const char *power_source(void)
{
    const char *source = "";
    OS_READ_FOLDER(supply, "/sys/class/power_supply");
    while (source[0] != 'm' && os_folder_next(&supply)) {
        char online[4], scope[16];
        /* Only adapters have "online", unless they are part of a device such as a mouse. */
        if (!os_read_text(online, sizeof online, "%s/online", supply.path))
            continue;
        os_read_text(scope, sizeof scope, "%s/scope", supply.path);
        if (strcmp(scope, "Device") != 0)
            source = online[0] == '0' ? "battery" : "mains";
    }
    return source;
}

void os_describe_host(struct host *host)
{
    struct utsname system;
    if (uname(&system) == 0) {
        SET_TEXT(host->name, "%s", system.nodename);
        SET_TEXT(host->os, "%s %s %s", system.sysname, system.release, system.machine);
    }
    SET_TEXT(host->power, "%s", power_source());
}

bool os_read_pci_attribute(const char *address, const char *name, char *text, size_t size)
{
    return os_read_text(text, size, "%s/sys/bus/pci/devices/%s/%s", os_root(), address, name);
}

char *os_read_cpuinfo(const char *root)
{
    char path[PATH_BYTES], *text = NULL;
    snprintf(path, sizeof path, "%s/proc/cpuinfo", root);
    os_read_file(path, MAX_CPUINFO_BYTES, &text, &(size_t){0});
    return text;
}

/* glibc asks the CPU on which we happen to run. */
double os_cpu_cache_bytes(int level __attribute__((unused)))
{
#ifdef __GLIBC__
    static const int names[] = {_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE,
                                _SC_LEVEL3_CACHE_SIZE};
    const long bytes = sysconf(names[level - 1]);
    return (double)MAX(bytes, 0);
#else
    return 0;
#endif
}

unsigned long os_cpu_capabilities(int word)
{
    return getauxval(word == 1 ? AT_HWCAP : AT_HWCAP2);
}

bool os_cpu_permit_tiles(void)
{
#ifdef __x86_64__
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
#else
    return true;
#endif
}
