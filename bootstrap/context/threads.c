/* Threads that a context starts, and destructors that it leaves with any thread. */
#include "hooks.h"

#include "image/shared.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <threads.h>
#include <unistd.h>

#define LIBSTDCXX "libstdc++.so.6"

struct started {
    struct hold hold;
    /* Robust, and held by the thread for life: the kernel releases it once the thread has really
     * ended, after all its destructors and before pthread_join returns. */
    pthread_mutex_t life;
    bool own_stack;
    void *(*start)(void *);
    void *argument;
};

/* The kernel's last write to a thread's stack comes a moment later still. */
static void await_kernel(pid_t thread) {
    for (uint64_t start = monotonic_ns();
         tgkill(getpid(), thread, 0) == 0 && monotonic_ns() - start < 10000000;)
        sched_yield();
}

static bool has_ended(struct hold *hold) {
    struct started *started = (struct started *)hold;
    if (hold->thread <= 0 || pthread_mutex_trylock(&started->life) != EOWNERDEAD)
        return false;
    pthread_mutex_consistent(&started->life);
    pthread_mutex_unlock(&started->life);
    pthread_mutex_destroy(&started->life);
    if (started->own_stack)
        await_kernel(hold->thread);
    return true;
}

struct hold *thread_hold_new(const char *what, const void *code) {
    struct started *started = calloc(1, sizeof *started);
    if (!started)
        return NULL;
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&started->life, &robust);
    pthread_mutexattr_destroy(&robust);
    started->hold = (struct hold){
        .kind = BERTH_HOLDER_THREAD, .what = what, .code = code, .has_ended = has_ended};
    return &started->hold;
}

void thread_hold_begin(struct hold *hold, uint64_t context_id) {
    pthread_mutex_lock(&((struct started *)hold)->life);
    thread_self()->home = context_id;
    hold->thread = gettid();
}

bool context_has_threads(struct context *context) {
    const struct hold *hold = NULL;
    lock();
    context_reap_holds_locked(context);
    LIST_FOREACH (hold, &context->holds, link)
        if (hold->has_ended == has_ended)
            break;
    unlock();
    return hold != NULL;
}

static void *begin(void *argument) {
    struct started *started = argument;
    thread_hold_begin(&started->hold, started->hold.held->id);
    return started->start(started->argument);
}

static bool has_own_stack(const pthread_attr_t *attributes) {
    void *stack = NULL;
    size_t size = 0;
    return attributes && pthread_attr_getstack(attributes, &stack, &size) == 0 &&
           (uintptr_t)stack + size != 0;
}

struct thread_start {
    void *(*function)(void *);
    void *argument;
    any_function shown; /* what a list of holders names */
};

static int start_thread(const struct module *caller, pthread_t *thread,
                        const pthread_attr_t *attributes, struct thread_start start) {
    struct context *context = context_answering_for(caller, start.shown);
    struct started *started = (struct started *)thread_hold_new("started", as_address(start.shown));
    if (!started)
        return EAGAIN;
    started->own_stack = has_own_stack(attributes);
    started->start = start.function;
    started->argument = start.argument;
    lock();
    context_reap_holds_locked(context);
    hold_add_locked(context, &started->hold);
    unlock();
    int result = pthread_create(thread, attributes, begin, started);
    if (result != 0) {
        started->hold.thread = -1;
        lock();
        LIST_REMOVE(&started->hold, link);
        unlock();
        free(started);
    }
    return result;
}

/* std::thread::_State in the Itanium C++ ABI. */
struct cxx_state {
    const struct {
        void (*destroy)(struct cxx_state *);
        void (*destroy_and_free)(struct cxx_state *);
        void (*run)(struct cxx_state *);
    } * methods;
};

/* libstdc++ starts all threads at one function, whose argument tells them apart. */
static int hook_pthread_create(const struct module *caller, pthread_t *thread,
                               const pthread_attr_t *attributes, void *(*start)(void *),
                               void *argument) {
    any_function shown = module_answers_to(caller, LIBSTDCXX)
                             ? (any_function)((struct cxx_state *)argument)->methods->run
                             : (any_function)start;
    return start_thread(caller, thread, attributes, (struct thread_start){start, argument, shown});
}

/* thrd_join reads only the low half of the result, so the function's type need not be adapted. */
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

/* A shared libstdc++ would call pthread_create past the hook. Failure is left to it to throw. */
#define CXX_START                                                                                  \
    "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE"
static void hook_cxx_start(const struct module *caller, pthread_t *thread, struct cxx_state **state,
                           any_function unused) {
    struct thread_start start = {run_cxx_state, *state, (any_function)(*state)->methods->run};
    struct shared *library = NULL;
    if (start_thread(caller, thread, NULL, start) == 0)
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
    *hold = (struct hold){.kind = BERTH_HOLDER_THREAD,
                          .what = "cloned",
                          .code = as_address((any_function)start),
                          .thread = child,
                          .has_ended = clone_has_ended};
    lock();
    hold_add_locked(context, hold);
    unlock();
    return child;
}

/* When main ends its thread, a process goes on until its other threads have ended. */
static _Noreturn void hook_pthread_exit(const struct module *caller, void *result) {
    const struct frame *frame = frame_of_this_process();
    if (!frame || !frame->run || this_thread.home == frame->context->id)
        pthread_exit(result);
    while (context_has_threads(frame->context))
        usleep(1000);
    context_exit(caller->context, (struct ending){0});
}

/* With the real function, glibc would never unload the module. */
static int hook_thread_atexit(const struct module *caller, void (*destroy)(void *), void *object) {
    struct context *context = context_answering_for(caller, (any_function)destroy);
    return duty_add(context, "which has a thread-local destructor pending", destroy, object) ? 0
                                                                                             : -1;
}

const struct hook thread_hooks[] = {
    WITH_CALLER("pthread_create", hook_pthread_create),
    WITH_CALLER("thrd_create", hook_thrd_create),
    WITH_CALLER(CXX_START, hook_cxx_start),
    VARIADIC("clone", hook_clone),
    WITH_CALLER("pthread_exit", hook_pthread_exit),
    WITH_CALLER("thrd_exit", hook_pthread_exit),
    WITH_CALLER("__cxa_thread_atexit", hook_thread_atexit),
    WITH_CALLER("__cxa_thread_atexit_impl", hook_thread_atexit),
    {0},
};
