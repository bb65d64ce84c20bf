/* libFuzzer's entry points. The variable FUZZ names the target. */
#include "tests/fuzz/mutate.h"
#include "tests/support/support.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *out, size_t capacity, unsigned seed);

static const struct target *target;

static void clean_up(void)
{
    group_end(NULL);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    const char *name = getenv("FUZZ");
    FOR_EACH(each, targets, TARGET_COUNT)
        target = name && strcmp(each->name, name) == 0 ? each : target;
    if (!target) {
        fputs("FUZZ must name a target of tests/fuzz/targets.c\n", stderr);
        exit(2);
    }
    if (setenv("CMOCKA_TEST_ABORT", "1", 1) || group_begin(NULL) || atexit(clean_up))
        exit(1);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target_run(target, data, size);
    return 0;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *out, size_t capacity, unsigned seed)
{
    if (size < 2 || size > capacity || !donor_size)
        return 0;
    const uint8_t mode = seed % 5 ? data[size - 1] : seed >> 8;
    struct mutant mutant = {memmove(out, data, size), size - 1, capacity - 1, donor,
                            donor_size - 1,           seed};
    mutate(&mutant, target->syntax);
    out[mutant.size] = mode;
    return mutant.size + 1;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    if (size < 2 || seed % 8 < (target->syntax == SYNTAX_BINARY ? 7 : 3))
        return LLVMFuzzerMutate(data, size, capacity);
    uint8_t *copy = memcpy(malloc(size), data, size);
    size = LLVMFuzzerCustomCrossOver(copy, size, copy, size, data, capacity, seed / 8);
    free(copy);
    return size;
}
