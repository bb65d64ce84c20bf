/* What the environment says about the hub, as huggingface_hub reads it. */
#pragma once

#include "core/hub_name.h"

struct hub_settings {
    char endpoint[1024];  /* without a slash at its end */
    size_t origin_length; /* of its scheme, host and port */
    char host[256];       /* for messages, so without a password */
    char token[4096];
    bool is_offline;
    double stall_seconds; /* 0 unless it is set */
};

int hub_settings_read(struct hub_settings *settings, struct accel_error *error);
const char *hub_endpoint(void);
/* Where huggingface_hub keeps what it has downloaded. Returns false if nothing says where. */
bool hub_downloads_folder(char folder[PATH_BYTES]);
