#include "core/fleet.h"

#include <stdlib.h>

void fleet_free(struct fleet *fleet)
{
    if (!fleet)
        return;
    free(fleet->hosts);
    free(fleet->skipped);
    arena_free(&fleet->arena);
    free(fleet);
}
