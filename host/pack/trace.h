/* Follows a run and all its children with ptrace, to see which files they touch. Unlike diverting
 * libc's system calls, this also sees static programs and Go. */
#ifndef BERTH_HOST_PACK_TRACE_H
#define BERTH_HOST_PACK_TRACE_H
#include <stdbool.h>

/* The log has a string for each touch: one of these letters, and an absolute path. */
enum touch {
    TOUCH_OPENED = 'o',
    TOUCH_WRITTEN = 'w',
    TOUCH_RUN = 'x',
    TOUCH_LISTED = 'l',
    TOUCH_EXAMINED = 'e',
    TOUCH_MISSED = 'm'
};

/* Calls `run`, which must not return, in a child. Gives its exit status, or 128 plus its signal.
 * Where ptrace is forbidden it says so, and the log stays empty. */
int trace_run(void (*run)(const void *argument), const void *argument, int log);

#endif
