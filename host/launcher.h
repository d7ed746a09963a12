/* Writes and reads the **launcher**: the command line by which a program that runs as a process
 * reaches its app's runtime again, from any current folder. Its words are this command's path,
 * LAUNCHER_WORD, the runtime's flags, the app folder, options and "--". */
#ifndef BERTH_LAUNCHER_H
#define BERTH_LAUNCHER_H

#include "app.h"
#include "options.h"

#include <stdbool.h>

#define LAUNCHER_WORD "--for-process"
/* When a pack starts, one of these follows the launcher's words; see commands/packed.c. */
#define PACKED_APP "packed-app"
#define PACKED_PROGRAM "packed-program"

/* The launcher's words without the command's path, which libberth adds. The caller frees them. */
char **launcher_words(const struct app *app);
/* The value of a word that berth has written in decimal digits. */
uint32_t launcher_number(const char *word);
/* Prepares the app that a launcher's words describe, for app_open. Its `rest` is what follows
 * them. */
bool launcher_read(struct app *app, struct options *options, char **words);

#endif
