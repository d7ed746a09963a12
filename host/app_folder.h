/* Chooses the app folder for a TARGET, and tells whether a folder has a berth.ini. */
#ifndef BERTH_APP_FOLDER_H
#define BERTH_APP_FOLDER_H

#include "app.h"

#include <stdbool.h>
#include <stdint.h>

/* The folder part of a path, or "." if it has none. The caller frees it. */
char *folder_of_path(const char *path);
bool has_settings(const char *folder);
/* Whether the folder has a berth.ini and is not world-writable. */
bool has_trusted_settings(const char *folder);
/* Sets `folder`, `program_folder`, `names_folder`, `target` and `rest`. Returns the
 * BERTH_RUNTIME_DISTRUST_* flags for that folder. */
uint32_t app_choose_folder(struct app *app);

#endif
