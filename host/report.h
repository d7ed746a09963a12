/* The command's own messages and exit statuses, and allocation that exits when it fails. */
#ifndef BERTH_REPORT_H
#define BERTH_REPORT_H

#include "macros.h"

#include <berth.h>

enum {
    EXIT_BERTH = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

/* Prints "berth: ", the text and a newline to the standard error stream. */
void say(const char *format, ...) PRINTF(1, 2);
int exit_status_for(berth_status status);
/* Sends berth's later messages to a copy of stderr, since the program may close or redirect it. */
void keep_stderr(void);
/* Returns the pointer. If that is NULL, memory has run out and the command exits. */
void *must(void *pointer);
char *must_format(const char *format, ...) PRINTF(1, 2);
/* Prints to standard output with control characters escaped, so that those in a file's name do not
 * reach the terminal. */
void print_harmless(const char *text);
/* The path relative to the current folder, if it lies below that; otherwise the path itself. */
const char *short_path(const char *path);

#endif
