/* Setting the calling thread's error message, which berth_error() gives. */
#ifndef BERTH_BASE_ERROR_H
#define BERTH_BASE_ERROR_H

#include "berth.h"
#include "macros.h"

/* Sets the message. The arguments may include berth_error() itself. */
void error_set(const char *format, ...) PRINTF(1, 2);
void error_set_memory(void);
/* Sets the message and appends errno in words. Gives BERTH_LIMIT if errno means that a limit was
 * reached, which the message then names, and otherwise BERTH_SYSTEM. */
berth_status error_set_system(const char *format, ...) PRINTF(1, 2);
/* Frees this thread's message. */
void error_clear(void);

/* Each of these sets the message and has a status as its value, as in `return fail(...)`. */
#define fail(status, ...) (error_set(__VA_ARGS__), (berth_status)(status))
#define fail_memory() (error_set_memory(), (berth_status)BERTH_LIMIT)
#define fail_system(...)                                                                           \
    ((berth_status)(error_set_system(__VA_ARGS__) == BERTH_LIMIT ? BERTH_LIMIT : BERTH_SYSTEM))

#endif
