/* The files of the loaders, drivers and vendor libraries that a worker would load. */
#ifndef STORE_DRIVER_FILES_H
#define STORE_DRIVER_FILES_H

#include "store/fingerprint.h"

/* Sets the drivers and the library of each key, and `linker_path`. Loaders, manifests and layers
 * are mixed into the hash. */
void fingerprint_add_driver_files(struct fingerprint *fingerprint);

#endif
