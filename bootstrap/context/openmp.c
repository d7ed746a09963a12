/* exit() cannot jump out of an OpenMP team. Its other threads, which the shared libgomp has started
 * past the hooks, would go on in the context's code, with variables on the stack that was left.
 * This file asks libgomp for the team's size, and unwinds the stack to see where the team began. */
#include "openmp.h"

#include "arch/calls.h"
#include "base/macros.h"
#include "context.h"
#include "image/module.h"
#include "modules.h"
#include "stacks.h"

#include <dlfcn.h>
#include <unwind.h>

static const void *library_of(const void *address) {
    Dl_info info;
    return dladdr(address, &info) ? info.dli_fbase : NULL;
}

static bool is_barrier(uintptr_t address) {
    return _Unwind_FindEnclosingFunction((void *)address) ==
           as_address((any_function)call_behind_barrier);
}

static bool is_barrier_or_in(const void *library, uintptr_t address) {
    return is_barrier(address) || library_of((void *)address) == library;
}

/* The team may be the host's, which makes the guarded call from inside it. So it counts only if
 * unwinding meets libgomp before the barrier that begins a frame. */
bool openmp_team_is_in_the_way(const struct context *context) {
    if (!context)
        return false;
    modules_begin_reading(context);
    const struct module *libgomp = context_find_module(context, "libgomp.so.1");
    void *team_size = libgomp && (libgomp->shared || context->containment) && !libgomp->target
                          ? module_symbol(libgomp, "omp_get_num_threads", NULL)
                          : NULL;
    modules_end_reading(context);
    if (!team_size || ((int (*)(void))as_function(team_size))() == 1)
        return false;
    struct stack_search search = {is_barrier_or_in, library_of(team_size), 0, 0};
    return stacks_search_own(&search) && !is_barrier(search.address);
}
