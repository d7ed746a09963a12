/* The thread-local variable through which a THUNK_ASIDE passes its module to the hook. Each
 * processor's thunk.c writes the thunks themselves. */
#include "thunk.h"

#include "base/macros.h"

/* Hooks that may run in a signal handler do not use THUNK_ASIDE, so nothing overwrites this before
 * the hook has read it. */
THREAD_LOCAL struct module *caller_aside;

struct module *hook_caller(void) {
    return caller_aside;
}
