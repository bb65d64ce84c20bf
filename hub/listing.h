/* The files of a repository at one commit. */
#pragma once

#include "hub/http.h"

/* Gives {"commit", "listed_at", "files": [{"path", "size"}]}, in the client's arena. It is from a
 * file in `folder` while that is recent, or while the hub cannot be reached. */
int listing_obtain(struct http_client *client, const struct hub_name *name, const char *folder,
                   const struct json **listing, struct accel_error *error);
