/* The subcommands. Each gives the exit status. */
#ifndef BERTH_COMMANDS_COMMANDS_H
#define BERTH_COMMANDS_COMMANDS_H

#include "options.h"

int command_for_process(char **argv);
int command_run(const struct options *options);
int command_explain(const struct options *options);
int command_config(const struct options *options);

#endif
