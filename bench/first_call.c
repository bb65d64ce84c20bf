/* Prints the milliseconds of a process's first accel_choose, and the median of later ones. */
#include "bench/bench.h"
#include "os/os.h"

static void choose(void *model, int repeats)
{
    struct accel_choice choice = {.size = sizeof choice};
    while (repeats--)
        REQUIRE(accel_choose(model, NULL, &choice) == ACCEL_OK && choice.complete);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    const double start = os_now();
    choose(argv[1], 1);
    const double first = os_now() - start;
    printf("%f %f\n", first * 1000, median_seconds(choose, argv[1], 0.01) * 1000);
    return 0;
}
