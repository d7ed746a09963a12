/* berth's own messages and exit statuses. */
#ifndef BERTH_REPORT_H
#define BERTH_REPORT_H

#include "macros.h"

#include <berth.h>

enum {
    EXIT_BERTH = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

void say(const char *format, ...) PRINTF(1, 2);
int exit_status_for(berth_status status);
/* Keeps berth's messages going to today's stderr, whatever the program does to its own. */
void keep_stderr(void);
/* Exits if memory has run out. */
void *must(void *pointer);
char *must_format(const char *format, ...) PRINTF(1, 2);
/* To standard output. Control characters in a file's name must not reach the terminal. */
void print_harmless(const char *text);
/* Relative to the current folder, if it lies below. */
const char *short_path(const char *path);

#endif
