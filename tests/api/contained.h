/* What the tests of contained contexts share. */
#ifndef CONTAINED_H
#define CONTAINED_H

#include "lifetime.h"

berth_context *contained_with(const char *path, size_t memory_limit);
/* A guarded call of `int function(void *argument)`. It asserts nothing, so any thread may use it.
 */
berth_status try_call(berth_context *context, const char *function, void *argument, int *result);
int call_with(berth_context *context, const char *function, void *argument);
berth_usage usage_of(berth_context *context);
/* The number after that key in /proc/self/status. */
long own_status(const char *key);
int count_threads(void);
/* The kernel counts a thread for a moment after it has run its last instruction. */
void assert_threads(int count);
/* In kilobytes: the process's private memory that is in use, and its page tables. */
long memory_in_use(void);
/* Allocates, prints, walks the modules, loads and forks, on this thread and on another. */
void assert_host_works(void);
/* For good, on this thread and those that it starts. */
void refuse_system_call(unsigned number, unsigned error);

#endif
