#include "tests/fakes/icd/script.h"

#include "base/text.h"
#include "core/words.h"
#include "os/os.h"
#include "tests/fakes/clock.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

json_t *script;
static bool has_company;

uint64_t number_of(const json_t *value)
{
    const char *text = json_string_value(value);
    if (text)
        return strcmp(text, "true") == 0 ? 1 : strtoull(text, NULL, 0);
    return json_is_true(value) + (uint64_t)(int64_t)json_number_value(value);
}

uint64_t number_in(const json_t *object, const char *key)
{
    return number_of(json_object_get(object, key));
}

const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static void log_for(pid_t process, const char *line)
{
    FILE *log = fopen(text_in(script, "log"), "a");
    if (log) {
        fprintf(log, "%d %s\n", process, line);
        fclose(log);
    }
}

void log_line(const char *line)
{
    log_for(getpid(), line);
}

/* Leaves a child that holds every descriptor, as a driver's helper would. The parent logs it, since
 * the child may be killed before it has run. */
static void start_helper(void)
{
    const pid_t helper = fork();
    if (helper == 0) {
        sleep(100);
        _exit(0);
    }
    log_for(helper, "helper");
}

/* Other workers start at the same time, and they need their first moments in real time. */
static void dawdle(double seconds)
{
    os_sleep(MIN(seconds, 0.5));
    fake_wait(MAX(seconds - 0.5, 0));
}

enum fault fault_at(const char *place, const char *kernel)
{
    static const char *const reported[] = {"", "wrong", "out_of_memory", "lost", "error", NULL};
    static uint64_t times, faults;
    const char *fault = text_in(script, "fault"), *spared = text_in(script, "spares");
    if (strcmp(place, "build") == 0 && strcmp(kernel, "row_in_fp32") == 0)
        dawdle(json_number_value(json_object_get(script, "build_seconds")));
    dawdle(json_number_value(json_object_get(json_object_get(script, "delays"), place)));
    if (strcmp(text_in(script, "at"), place) != 0 || !strstr(kernel, text_in(script, "kernel")) ||
        (*spared && strstr(kernel, spared)) || (number_in(script, "in_company") && !has_company) ||
        times++ < number_in(script, "after") ||
        (number_in(script, "times") && faults++ >= number_in(script, "times")))
        return NO_FAULT;
    if (list_has("crash,hang", fault))
        start_helper();
    if (strcmp(fault, "crash") == 0) {
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    while (strcmp(fault, "hang") == 0)
        pause();
    if (strcmp(fault, "exit") == 0)
        _exit(0);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && strcmp(fault, "chatter") == 0; fd++)
        dprintf(fd, "{\"error\": {\"message\": \"from a driver\"}}\n");
    return MAX(word_find(reported, fault), NO_FAULT);
}

__attribute__((constructor)) static void load(void)
{
    Dl_info self;
    char path[PATH_BYTES];
    if (!dladdr((void *)&script, &self) ||
        !(script = json_load_file(SET_TEXT(path, "%s.json", self.dli_fname), 0, NULL)))
        abort();
    log_line("load");
    has_company = getenv("FAKE_DRIVER_LOADED");
    setenv("FAKE_DRIVER_LOADED", "1", true);
    for (uint64_t taken = 0; taken < number_in(script, "hoards_MiB"); taken++) {
        if (mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
                 -1, 0) == MAP_FAILED)
            abort();
        os_sleep(0.005);
    }
    dawdle(json_number_value(json_object_get(script, "start_seconds")));
    fault_at("load", "");
}
