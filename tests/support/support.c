#include "tests/support/support.h"

#include "base/memory.h"
#include "base/text.h"
#include "os/file.h"
#include "os/os.h"

#include <ftw.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[] = "/tmp/accel-probe-test-XXXXXX";
static struct arena strings;
static json_t *values;

void fail_with(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _fail(file, line);
    abort();
}

char *formatted(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    assert_true(length >= 0);
    char *kept = arena_copy(&strings, text, length + 1);
    free(text);
    return kept;
}

char *scratch(const char *name)
{
    return formatted("%s/%s", folder, name);
}

char *built(const char *name)
{
    char build[PATH_BYTES];
    assert_non_null(realpath(os_variable("BUILD") ? os_variable("BUILD") : "build", build));
    return formatted("%s/%s", build, name);
}

int group_begin(void **state)
{
    (void)state;
    static const char *const variables[] = {
        "ACCEL_PROBE_DEVICE",
        "ACCEL_PROBE_API",
        "ACCEL_PROBE_PRECISION",
        "ACCEL_PROBE_WORKER",
        "ACCEL_PROBE_MAX_ISA",
        "HWLOC_FSROOT",
        "HWLOC_XMLFILE",
        "NO_COLOR",
        "OCL_ICD_FILENAMES",
        "CUDA_VISIBLE_DEVICES",
        "HIP_VISIBLE_DEVICES",
        "ROCR_VISIBLE_DEVICES",
        "NVIDIA_VISIBLE_DEVICES",
        "HSA_OVERRIDE_GFX_VERSION",
        "HF_HUB_CACHE",
        "HUGGINGFACE_HUB_CACHE",
        "HF_TOKEN",
        "HUGGING_FACE_HUB_TOKEN",
        "HF_TOKEN_PATH",
        "HF_HUB_OFFLINE",
        "TRANSFORMERS_OFFLINE",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN",
        "HF_HUB_DOWNLOAD_TIMEOUT",
    };
    for (size_t i = 0; i < LENGTH(variables); i++)
        unsetenv(variables[i]);
    values = json_array();
    /* No driver, until a test names one. */
    return setenv("OCL_ICD_VENDORS", "/dev/null", 1) || setenv("VK_DRIVER_FILES", "/dev/null", 1) ||
           setenv("VK_ICD_FILENAMES", "/dev/null", 1) ||
           setenv("ACCEL_PROBE_LIBRARY_PATH", "/dev/null", 1) || !mkdtemp(folder) ||
           setenv("ACCEL_PROBE_CACHE", scratch("cache"), 1) ||
           setenv("HF_HOME", scratch("huggingface"), 1) ||
           setenv("OLLAMA_MODELS", scratch("ollama"), 1);
}

static int remove_entry(const char *path, const struct stat *facts, int type, struct FTW *place)
{
    (void)facts, (void)type, (void)place;
    return remove(path);
}

int group_end(void **state)
{
    (void)state;
    arena_free(&strings);
    json_decref(values);
    return nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static double cpu_seconds(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
}

static double case_began_at, cpu_before_case;

int case_begin(void **state)
{
    (void)state;
    case_began_at = os_now();
    cpu_before_case = cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN);
    return 0;
}

int case_end(void **state)
{
    (void)state;
    const double cpu = cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN) - cpu_before_case;
    print_message("[     TIME ] %.2f s, %.2f s of CPU\n", os_now() - case_began_at, cpu);
    return 0;
}

char *write_bytes(const char *name, const void *data, size_t size)
{
    char *path = scratch(name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0755);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return path;
}

char *write_text(const char *name, const char *text)
{
    return write_bytes(name, text, strlen(text));
}

char *read_file(const char *path, size_t *size)
{
    char *text;
    size_t length;
    if (os_read_file(path, 64 << 20, &text, &length))
        fail_msg("cannot read %s", path);
    char *kept = arena_copy(&strings, text, length + 1);
    free(text);
    if (size)
        *size = length;
    return kept;
}

json_t *parse_json(const char *text)
{
    json_error_t error;
    json_t *json = json_loads(text, 0, &error);
    if (!json)
        fail_msg("%s in:\n%s", error.text, text);
    json_array_append_new(values, json);
    return json;
}

json_t *json_at(json_t *json, const char *path)
{
    char *rest;
    for (char *key = strtok_r(formatted("%s", path), ".", &rest); key;
         key = strtok_r(NULL, ".", &rest))
        json = json_is_array(json) ? json_array_get(json, strtoul(key, NULL, 10))
                                   : json_object_get(json, key);
    return json;
}

const char *json_shown(json_t *json, const char *path)
{
    json = json_at(json, path);
    if (!json || json_is_string(json))
        return json ? json_string_value(json) : "(missing)";
    char *text = json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY), *kept = formatted("%s", text);
    free(text);
    for (char *quote; (quote = strchr(kept, '"'));)
        *quote = '\'';
    return kept;
}

double json_number_at(json_t *json, const char *path)
{
    if (!json_is_number(json_at(json, path)))
        fail_msg("%s is %s, not a number", path, json_shown(json, path));
    return json_number_value(json_at(json, path));
}

struct outcome shell(const char *format, ...)
{
    char command[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    const char *out = scratch("stdout"), *err = scratch("stderr");
    int status = system(
        formatted("PATH='%s':$PATH; { %s\n} >%s 2>%s </dev/null", built("bin"), command, out, err));
    return (struct outcome){WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(out, NULL),
                            read_file(err, NULL)};
}

static bool is_alive(long pid)
{
    char stat[512];
    return os_read_text(stat, sizeof stat, "/proc/%ld/stat", pid) && !strstr(stat, ") Z ");
}

void assert_gone(long pid)
{
    for (int tries = 0; tries < 500 && is_alive(pid); tries++)
        os_sleep(0.01);
    assert_false(is_alive(pid));
}

char *shared(const char *name)
{
    char *path =
        formatted("%s/%s", os_variable("SHARED") ? os_variable("SHARED") : "/nonexistent", name);
    if (access(path, R_OK) != 0) {
        print_message("SHARED names no folder that holds %s\n", name);
        skip();
    }
    return path;
}

const char left_out[] = ""
#ifdef WITHOUT_hwloc
                        "hwloc,"
#endif
#ifdef WITHOUT_libpci
                        "libpci,"
#endif
    ;

void skip_without(const char *library)
{
    if (list_has(left_out, library)) {
        print_message("this build is without %s\n", library);
        skip();
    }
}

uint32_t random_below(uint32_t limit)
{
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(seed >> 33) % limit;
}
