/* Prints JSON strings, for the subcommands that take --json. */
#ifndef BERTH_JSON_H
#define BERTH_JSON_H

/* Prints the text in quotes to standard output. For NULL it prints null. */
void json_string(const char *text);

#endif
