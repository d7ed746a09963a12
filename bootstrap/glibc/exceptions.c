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
