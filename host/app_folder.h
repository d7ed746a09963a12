/* Which folder is the app's, for a TARGET. */
#ifndef BERTH_APP_FOLDER_H
#define BERTH_APP_FOLDER_H

#include "app.h"

#include <stdbool.h>
#include <stdint.h>

/* The caller frees it. */
char *folder_of_path(const char *path);
bool has_settings(const char *folder);
/* The same, and not everybody can write there. */
bool has_trusted_settings(const char *folder);
/* Sets the app's folders, `target` and `rest`. Gives the runtime's flags for that folder. */
uint32_t app_choose_folder(struct app *app);

#endif
