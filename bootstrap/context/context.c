/* Creates contexts, keeps them in the lists of their runtime and of the process, and counts the
 * references to each and the calls in it. A context, its resources' states and its name are one
 * block of memory. The teardown is in unload.c. */
#include "context.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/process.h"
#include "base/text.h"
#include "config.h"
#include "frame.h"
#include "image/copies.h"
#include "image/hook.h"
#include "image/module.h"
#include "runtime.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static struct context_queue of_process = TAILQ_HEAD_INITIALIZER(of_process);

struct context_queue *all_contexts(void) {
    return &of_process;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct context *)a)->name, ((const struct context *)b)->name);
}

static berth_status enlist_locked(struct context *context) {
    static uint64_t ids;
    berth_runtime *runtime = context->runtime;
    struct context **named =
        context->name ? tsearch(context, &runtime->names, compare_names) : &context;
    if (!named)
        return BERTH_LIMIT;
    if (*named != context)
        return BERTH_EXISTS;
    context->id = ++ids;
    /* One reference is the caller's, and the other lasts until the context is gone. */
    context->references = 2;
    runtime->references++;
    TAILQ_INSERT_TAIL(&runtime->contexts, context, in_runtime);
    TAILQ_INSERT_TAIL(&of_process, context, in_process);
    return BERTH_OK;
}

static berth_status refuse_after_fork(void) {
    return fail(BERTH_SYSTEM, "this process was forked while another thread was changing berth's "
                              "records, since a fork handler had kept the fork waiting");
}

berth_status context_create(berth_runtime *runtime, const char *name, size_t state_size,
                            struct context **out) {
    if (lock_was_held_at_fork())
        return refuse_after_fork();
    size_t name_size = name ? strlen(name) + 1 : 0;
    struct context *context = calloc(1, sizeof *context + state_size + name_size);
    if (!context)
        return fail_memory();
    context->runtime = runtime;
    context->name =
        name ? memcpy((char *)context->resource_states + state_size, name, name_size) : NULL;
    lock();
    berth_status status = enlist_locked(context);
    unlock();
    if (status == BERTH_OK) {
        *out = context;
        return BERTH_OK;
    }
    free(context);
    return status == BERTH_EXISTS ? fail(status, "there is already a context named \"%s\"", name)
                                  : fail_memory();
}

struct context *context_named_locked(berth_runtime *runtime, const char *name) {
    struct context **named =
        tfind(&(struct context){.name = (char *)name}, &runtime->names, compare_names);
    return named ? *named : NULL;
}

void context_set_unloading_locked(struct context *context) {
    context->life.state = BERTH_STATE_UNLOADING;
    if (context->name)
        tdelete(context, &context->runtime->names, compare_names);
    TAILQ_INSERT_TAIL(&context->runtime->unloading, context, in_unloading);
}

void context_set_gone_locked(struct context *context) {
    TAILQ_REMOVE(&context->runtime->contexts, context, in_runtime);
    TAILQ_REMOVE(&context->runtime->unloading, context, in_unloading);
    TAILQ_REMOVE(&of_process, context, in_process);
    context->life.state = BERTH_STATE_GONE;
    context->life.busy = false;
    context->runtime = NULL;
}

berth_state context_state(const struct context *context) {
    lock();
    berth_state state = context->life.state;
    unlock();
    return state;
}

void context_forget_other_threads(struct context *context) {
    context->life.threads_running = thread_home() == context->id;
    if (context->life.resetting && !pthread_equal(context->life.finisher, pthread_self())) {
        context->life.resetting = false;
        context->life.sealed = true;
    }
}

void context_release(struct context *context) {
    lock();
    bool last = --context->references == 0;
    unlock();
    if (!last)
        return;
    free(context->contained_states);
    free(context);
}

bool contexts_push_locked(struct list *contexts, struct context *context) {
    if (!list_push(contexts, context))
        return false;
    context->references++;
    return true;
}

void contexts_release(struct list *contexts) {
    for (size_t i = 0; i < contexts->count; i++)
        context_release(contexts->items[i]);
    list_free(contexts);
}

void context_add_name(struct text *text, const struct context *context) {
    if (context->name)
        text_add(text, "context \"%s\"", context->name);
    else
        text_add(text, "context #%llu", (unsigned long long)context->id);
}

bool context_has_insider_locked(const struct context *context) {
    return thread_home() == context->id ||
           (context->life.busy && pthread_equal(context->life.finisher, pthread_self()));
}

bool context_enter_locked(struct context *context) {
    if (context->life.state == BERTH_STATE_GONE ||
        (context->life.sealed && !context_has_insider_locked(context)))
        return false;
    context->life.calls++;
    return true;
}

bool context_enter(struct context *context) {
    lock();
    bool entered = context_enter_locked(context);
    unlock();
    return entered;
}

void context_leave(struct context *context) {
    lock();
    context->life.calls--;
    unlock();
}

berth_status context_admit_code(struct context *context) {
    if (lock_was_held_at_fork())
        return refuse_after_fork();
    lock();
    while (context->life.resetting && !context_has_insider_locked(context))
        lock_wait();
    berth_state state = context->life.state;
    bool admitted = state == BERTH_STATE_OPEN && !context->life.sealed;
    context->life.calls += admitted;
    unlock();
    if (admitted)
        return BERTH_OK;
    struct text name = {0};
    context_add_name(&name, context);
    error_set("%s is %s", name.failed ? "the context" : name.data,
              state == BERTH_STATE_GONE ? "gone" : "unloading");
    free(name.data);
    return BERTH_CLOSED;
}

berth_status context_admit(berth_context *reference) {
    return reference ? context_admit_code(reference->context)
                     : fail(BERTH_INVALID, "the context is NULL");
}

berth_status context_check_running(const struct context *context) {
    static const berth_status statuses[] = {BERTH_OK, BERTH_CRASHED, BERTH_EXITED, BERTH_CLOSED,
                                            BERTH_CLOSED};
    enum stop stop = context->life.stop;
    struct text text = {0};
    if (!stop)
        return BERTH_OK;
    context_add_name(&text, context);
    if (stop == STOPPED_BY_CRASH)
        context->containment->describe_crash(&text, context);
    else if (stop == STOPPED_BY_EXIT)
        text_add(&text, " has stopped, since it called exit(%d)", context_stop_code(context));
    else
        text_add(&text, " was stopped by its host");
    error_set("%s", text.failed ? "the context has stopped" : text.data);
    free(text.data);
    return statuses[stop];
}

unsigned context_hook_set(const struct context *context) {
    return (context->modules.executable ? HOOKS_FOR_EXECUTABLE : 0U) |
           (context->containment ? HOOKS_FOR_CONTAINED : 0U);
}

/* The generation goes into the bits that no real id has. It wraps round to 1, since 0 would give
 * the real id. */
pid_t context_process_id(const struct context *context) {
    const unsigned most = (1U << (31 - PROCESS_ID_BITS)) - 1;
    unsigned generation = context->life.generation;
    return recorded_process() | (pid_t)(generation ? (generation - 1) % most + 1 : 0)
                                    << PROCESS_ID_BITS;
}

/* An executable may have a copy of the variable, which its libc then uses. */
char **context_environment(const struct context *context) {
    const struct module *executable = context->modules.executable;
    if (!context->libc)
        return libc_environment();
    char ***own = executable ? module_symbol(executable, "__environ", NULL) : NULL;
    return *(own ? own
                 : (char ***)context->containment->libc_symbol(context->libc, "environ", NULL));
}

const char *context_variable(const struct context *context, const char *name) {
    return context->containment ? context->containment->variable(context, name)
                                : secure_getenv(name);
}

char *context_absolute_path(struct context *context, const char *path) {
    if (!context || !context->containment)
        return config_absolute_path(NULL, path);
    char *hosts = context->containment->path_for_host(context, path);
    char *absolute = hosts ? config_absolute_path(NULL, hosts) : NULL;
    free(hosts);
    return absolute;
}
