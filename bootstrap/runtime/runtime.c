/* The public functions that open, collect and close a runtime. Opening reads the settings and opens
 * the loaders. A runtime is counted, and `destroy` runs when its last reference goes. */
#include "context/runtime.h"
#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/sized_struct.h"
#include "config.h"
#include "contain/libc/copy.h"
#include "context/context.h"
#include "context/events.h"
#include "context/unload.h"
#include "contexts_service.h"
#include "glibc/shelter.h"
#include "image/set_cache.h"
#include "object/cache.h"
#include "resolve/container.h"
#include "resolve/installed.h"
#include "services/state.h"
#include "settings.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    KNOWN_FLAGS = BERTH_RUNTIME_USER_SETTINGS | BERTH_RUNTIME_DISTRUST_WRITABLE |
                  BERTH_RUNTIME_DISTRUST_FOREIGN | BERTH_RUNTIME_CHECK_STACKS |
                  BERTH_RUNTIME_NO_CACHE | BERTH_RUNTIME_NO_LOADERS | BERTH_RUNTIME_PACKED,
    COLLECTIONS_KEPT = 3 /* how many collections an unused cache entry survives */
};

static atomic_uint runtime_count;

/* Drops the cache entries that have been unused for more than `collections`. The caches belong to
 * the process and not to a runtime, since glibc has one list of modules for the process. */
static void age_caches(unsigned collections) {
    int cancellation = cancellation_off();
    set_cache_age(collections);
    object_cache_age(collections);
    libc_age_idle(collections);
    cancellation_restore(cancellation);
}

static void destroy(berth_runtime *runtime) {
    container_close(runtime);
    list_free_with_items(&runtime->services);
    state_store_release(runtime->state);
    list_free(&runtime->folders);
    free(runtime->distrust);
    config_free(&runtime->config);
    free(runtime);
    if (--runtime_count == 0)
        age_caches(0);
}

struct opening {
    berth_runtime *runtime;
    const berth_runtime_options *options;
};

static berth_status start(void *argument) {
    berth_runtime *runtime = ((struct opening *)argument)->runtime;
    const berth_runtime_options *options = ((struct opening *)argument)->options;
    uint64_t began = trace_start(runtime);
    berth_status status = runtime_read_settings(runtime, options);
    if (status)
        return status;
    trace(runtime, NULL, began, "config: %zu settings", runtime->config.count);
    began = trace_start(runtime);
    runtime->state = state_store_share(options->predecessor ? options->predecessor->state : NULL);
    status = runtime->state ? container_open(runtime) : fail_memory();
    if (!status)
        trace(runtime, NULL, began, "container: %zu loaders", runtime->loaders.count);
    return status;
}

char *berth_installed_file(const char *name) {
    return name ? installed_module(name) : NULL;
}

berth_status berth_runtime_open(const berth_runtime_options *given, berth_runtime **out) {
    berth_runtime_options options;
    if (!out)
        return fail(BERTH_INVALID, "berth_runtime_open needs a place for the result");
    *out = NULL;
    berth_status status = read_options(&options, sizeof options, given, "berth_runtime_options");
    if (status)
        return status;
    if (options.flags & ~(uint32_t)KNOWN_FLAGS || options.events >> BERTH_EVENT_EXIT > 1)
        return fail(BERTH_INVALID, "berth_runtime_options has unknown flags or events");
    berth_runtime *runtime = malloc(sizeof *runtime);
    if (!runtime)
        return fail_memory();
    *runtime = (berth_runtime){.flags = options.flags,
                               .events = options.on_event ? options.events : 0,
                               .on_event = options.on_event,
                               .user = options.user,
                               .contexts_service = &contexts_service,
                               .destroy = destroy,
                               .references = 1};
    TAILQ_INIT(&runtime->contexts);
    TAILQ_INIT(&runtime->unloading);
    runtime_count++;
    if ((status = call_sheltered(start, &(struct opening){runtime, &options})))
        runtime_release(runtime);
    else
        *out = runtime;
    return status;
}

static void finish_unloads(berth_runtime *runtime) {
    struct list pending = {0};
    struct context *context = NULL;
    lock();
    TAILQ_FOREACH (context, &runtime->unloading, in_unloading)
        contexts_push_locked(&pending, context);
    unlock();
    contexts_try_finish(&pending);
    contexts_release(&pending);
}

void berth_runtime_collect(berth_runtime *runtime) {
    if (!runtime)
        return;
    finish_unloads(runtime);
    age_caches(COLLECTIONS_KEPT);
}

static void request_unload(berth_context *reference, void *unused) {
    (void)unused;
    context_request_unload(reference->context);
}

void berth_runtime_close(berth_runtime *runtime) {
    if (!runtime)
        return;
    berth_runtime_contexts(runtime, request_unload, NULL);
    finish_unloads(runtime);
    runtime_release(runtime);
}
