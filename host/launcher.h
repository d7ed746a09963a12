/* The words by which a program that runs as a process reaches its app's runtime again, from any
 * current folder: this command, LAUNCHER_WORD, the runtime's flags, the app folder, options and
 * "--".
 */
#ifndef BERTH_LAUNCHER_H
#define BERTH_LAUNCHER_H

#include "app.h"
#include "options.h"

#define LAUNCHER_WORD "--for-process"

/* All but the first, which libberth adds. The caller frees them. */
char **launcher_words(const struct app *app);
/* Opens the app that they describe. Its `rest` is what follows them. */
int launcher_open(struct app *app, struct options *options, char **words);

#endif
