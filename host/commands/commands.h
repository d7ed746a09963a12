/* The entry points of the subcommands. Each returns the exit status. */
#ifndef BERTH_COMMANDS_COMMANDS_H
#define BERTH_COMMANDS_COMMANDS_H

#include "app.h"
#include "options.h"

/* The hidden subcommand that a launcher's words call; see launcher.h. */
int command_for_process(char **argv);
/* Runs a pack's program, for the berth inside that pack. */
int command_packed(struct app *app);
int command_pack(const struct options *options);
/* The part of berth run that follows the choice of the program. */
int run_program(const struct app *app);
int command_run(const struct options *options);
int command_explain(const struct options *options);
int command_config(const struct options *options);

#endif
