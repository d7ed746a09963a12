/* Prints the command's messages, and maps libberth's statuses to exit statuses. A program may run
 * in this process, so the messages go to a descriptor that can be kept apart from the program's. */
#include "report.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    OUT_OF_THE_WAY = 200 /* above the numbers that programs and scripts choose */
};

static int messages = STDERR_FILENO;

void keep_stderr(void) {
    if (messages != STDERR_FILENO)
        return;
    int copy = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);
    messages = copy < 0 ? STDERR_FILENO : copy;
}

/* It writes to a descriptor, since the program may have locked, closed or replaced stdio's
 * streams. */
void say(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (dprintf(messages, "berth: %s\n", length < 0 ? "out of memory" : text) < 0)
        dprintf(STDERR_FILENO, "berth: %s\n", length < 0 ? "out of memory" : text);
    if (length >= 0)
        free(text);
}

int exit_status_for(berth_status status) {
    switch (status) {
    case BERTH_OK:
        return 0;
    case BERTH_NOT_FOUND:
        return EXIT_NOT_FOUND;
    case BERTH_BAD_MODULE:
    case BERTH_LOADER_FAILED:
    case BERTH_LIMIT:
        return EXIT_CANNOT_RUN;
    default:
        return EXIT_BERTH;
    }
}

void *must(void *pointer) {
    if (pointer)
        return pointer;
    say("out of memory");
    _exit(EXIT_BERTH);
}

char *must_format(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must(length < 0 ? NULL : text);
}

void print_harmless(const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at < ' ' || *at == '\x7f')
            printf("\\x%02x", *at);
        else
            putchar(*at);
}

const char *short_path(const char *path) {
    char here[PATH_MAX];
    size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
    bool below = length > 1 && strncmp(path, here, length) == 0 && path[length] == '/';
    return below && path[length + 1] ? path + length + 1 : path;
}
