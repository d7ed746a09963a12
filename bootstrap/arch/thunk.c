#include "thunk.h"

#include "base/macros.h"

/* Where a thunk leaves the module for hook_caller. Hooks that may run in a signal handler do not
 * use this, so nothing overwrites it unread. */
THREAD_LOCAL struct module *caller_aside;

struct module *hook_caller(void) {
    return caller_aside;
}
