/* Turns pthread_create, thrd_create and std::thread into thread_start (context/threads.h), and
 * thread-local destructors into tasks (context/thread_tasks.h). A clone that shares memory gets a
 * hold of its own. */
#include "threads.h"

#include "arch/thunk.h"
#include "base/lock.h"
#include "base/macros.h"
#include "berth.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/holds.h"
#include "context/main_thread.h"
#include "context/modules.h"
#include "context/thread_tasks.h"
#include "context/threads.h"
#include "image/hook.h"
#include "image/module.h"
#include "image/shared.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define LIBSTDCXX "libstdc++.so.6"

/* std::thread::_State in the Itanium C++ ABI. */
struct cxx_state {
    const struct {
        void (*destroy)(struct cxx_state *);
        void (*destroy_and_free)(struct cxx_state *);
        void (*run)(struct cxx_state *);
    } * methods;
};

/* `shown` is the function by which messages name the thread. libstdc++ starts all its threads at
 * one function, so for those it is the `run` method of the argument. */
static int hook_pthread_create(const struct module *caller, pthread_t *thread,
                               const pthread_attr_t *attributes, void *(*start)(void *),
                               void *argument) {
    any_function shown = module_answers_to(caller, LIBSTDCXX)
                             ? (any_function)((struct cxx_state *)argument)->methods->run
                             : (any_function)start;
    return thread_start(caller, thread, attributes, (struct thread_start){start, argument, shown});
}

/* A C11 thread's function returns an int and not a pointer. It needs no adapter, since thrd_join
 * reads only the low half of the result. */
static int hook_thrd_create(const struct module *caller, pthread_t *thread, void *(*start)(void *),
                            void *argument) {
    return hook_pthread_create(caller, thread, NULL, start, argument) ? thrd_error : thrd_success;
}

static void *run_cxx_state(void *argument) {
    struct cxx_state *state = argument;
    state->methods->run(state);
    state->methods->destroy_and_free(state);
    return NULL;
}

/* std::thread::_M_start_thread. It is hooked since a shared libstdc++ would call pthread_create
 * past the hook. If the thread cannot start, the real function is called, to throw the
 * exception. */
#define CXX_START                                                                                  \
    "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE"

static void hook_cxx_start(const struct module *caller, pthread_t *thread, struct cxx_state **state,
                           any_function unused) {
    struct thread_start start = {run_cxx_state, *state, (any_function)(*state)->methods->run};
    struct shared *library = NULL;
    if (thread_start(caller, thread, NULL, start) == 0)
        *state = NULL;
    else if (shared_find(LIBSTDCXX, &library) == BERTH_OK && library)
        ((void (*)(pthread_t *, struct cxx_state **, any_function))as_function(
            shared_symbol(library, CXX_START, NULL)))(thread, state, unused);
    else
        abort();
}

static bool clone_has_ended(struct hold *hold) {
    return hold->thread > 0 && kill(hold->thread, 0) != 0;
}

static int hook_clone(int (*start)(void *), void *stack, int flags, void *argument, ...) {
    struct context *context = hook_caller()->context;
    va_list rest;
    va_start(rest, argument);
    void *parent_id = va_arg(rest, void *);
    void *tls = va_arg(rest, void *);
    void *child_id = va_arg(rest, void *);
    va_end(rest);
    bool shares_memory = (flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM;
    struct hold *hold = shares_memory ? malloc(sizeof *hold) : NULL;
    int child = hold || !shares_memory
                    ? clone(start, stack, flags, argument, parent_id, tls, child_id)
                    : -1;
    if (child < 0 || !hold) {
        free(hold);
        return child;
    }
    *hold = (struct hold){.kind = HOLD_CLONE,
                          .what = "cloned",
                          .code = as_address((any_function)start),
                          .thread = child,
                          .has_ended = clone_has_ended};
    lock();
    hold_add_locked(context, hold);
    unlock();
    return child;
}

static int hook_join(const struct module *caller, pthread_t thread, void **result) {
    set_waiting(true);
    int error = join_outsider(caller->context, thread, result, CLOCK_REALTIME, NULL);
    set_waiting(false);
    return error;
}

/* With the real __cxa_thread_atexit, glibc would never unload the module. */
static int hook_thread_atexit(const struct module *caller, void (*destroy)(void *), void *object,
                              const void *in_module) {
    struct context *context = context_answering_for(caller, (any_function)destroy);
    modules_begin_reading(context);
    bool added = thread_task_add(context, context_module_at(context, (uintptr_t)in_module),
                                 "which has a thread-local destructor pending", destroy, object);
    modules_end_reading(context);
    return added ? 0 : -1;
}

void thread_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WITH_CALLER("pthread_create", hook_pthread_create, .flags = HOOK_NEEDS_MODULE),
        WITH_CALLER("thrd_create", hook_thrd_create),
        WITH_CALLER(CXX_START, hook_cxx_start),
        PASSING("__cxa_thread_atexit", hook_thread_atexit),
        PASSING("__cxa_thread_atexit_impl", hook_thread_atexit),
    };
    hooks_add(table, rows, COUNT(rows));
}

void ordinary_thread_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        VARIADIC("clone", hook_clone),
        PLAIN("pthread_exit", thread_exit),
        PLAIN("thrd_exit", thread_exit),
        PASSING("pthread_join", hook_join),
    };
    hooks_add(table, rows, COUNT(rows));
}
