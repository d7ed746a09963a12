/* Looks up the host's __cxa_get_globals when a module first imports it, and calls it to find a
 * thread's record. If the host has none, nothing is shared. */
#include "exceptions.h"

#include "base/macros.h"
#include "libraries.h"

static _Atomic(void *) getter;

void *exceptions_share(void) {
    if (!getter)
        getter = host_symbol("__cxa_get_globals", NULL);
    return getter;
}

struct exceptions *thread_exceptions(void) {
    void *get = getter;
    return RARELY(get) ? ((struct exceptions * (*)(void)) as_function(get))() : NULL;
}
