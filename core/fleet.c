#include "core/fleet.h"

#include <stdlib.h>

void fleet_free(struct fleet *fleet)
{
    if (!fleet)
        return;
    free(fleet->members);
    free(fleet->skipped);
    arena_free(&fleet->arena);
    free(fleet);
}
