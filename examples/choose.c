/* cc choose.c $(pkg-config --cflags --libs accel-probe) && ./a.out model.onnx */
#include <accel_probe.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct accel_choice choice = {.size = sizeof choice};
    int status = accel_choose(argc > 1 ? argv[1] : "@resnet50", NULL, &choice);

    /* Even after a failure the choice can be used: it is then the CPU. */
    printf("api %s, index %d, precision %s, threads %d\n", accel_api_name(choice.api), choice.index,
           accel_precision_name(choice.precision), choice.threads);
    puts(choice.message);
    return status;
}
