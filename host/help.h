/* Prints the texts of --help: the overview, and the help of one subcommand. */
#ifndef BERTH_HOST_HELP_H
#define BERTH_HOST_HELP_H
#include <stdio.h>

void print_overview(FILE *out);
/* `allowed` has a bit for each option that the command takes. */
void print_command_help(const char *command, unsigned allowed);

#endif
