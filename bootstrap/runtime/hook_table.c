/* All the families' hooks, by name. */
#include "hooks.h"
#include "lending.h"

#include "services/services.h"

#include <assert.h>
#include <string.h>

enum {
    BUCKETS = 512,
    MAX_HOOKS = 255
};

static const struct hook own_hooks[] = {
    WITH_CALLER("berth_service", service_for_module),
    WATCHED("mprotect", TRAIT_PROTECTS_MEMORY),
    WATCHED("pkey_mprotect", TRAIT_PROTECTS_MEMORY),
    {0},
};

static const struct hook *const families[] = {
    own_hooks,      argp_hooks,  async_hooks,    dl_hooks,        exec_hooks,
    exit_hooks,     fork_hooks,  getopt_hooks,   key_hooks,       message_hooks,
    registry_hooks, self_hooks,  signal_hooks,   stream_hooks,    signal_stack_hooks,
    thread_hooks,   timer_hooks, variable_hooks, descriptor_hooks};

static const struct hook *hooks[MAX_HOOKS + 1]; /* from 1 */
static unsigned char buckets[BUCKETS];
static const struct hook *with_thunks[MAX_HOOKS];
static size_t thunk_count;

static unsigned char *bucket_for(const char *name) {
    size_t hash = 0;
    for (const char *at = name; *at; at++)
        hash = hash * 31 + (unsigned char)*at;
    while (buckets[hash % BUCKETS] && strcmp(hooks[buckets[hash % BUCKETS]]->name, name) != 0)
        hash++;
    return &buckets[hash % BUCKETS];
}

static void build_index(void) {
    unsigned char count = 0;
    for (size_t i = 0; i < COUNT(families); i++)
        for (const struct hook *hook = families[i]; hook->name; hook++) {
            assert(count < MAX_HOOKS);
            hooks[++count] = hook;
            *bucket_for(hook->name) = count;
            if (hook->style == HOOK_CALLER_FIRST || hook->style == HOOK_CALLER_ASIDE)
                with_thunks[thunk_count++] = hook;
        }
}

static void need_index(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_index);
}

const struct hook *hook_find(const char *name) {
    need_index();
    return hooks[*bucket_for(name)];
}

size_t hook_count(void) {
    need_index();
    return thunk_count;
}

const struct hook *hook_at(size_t index) {
    return with_thunks[index];
}
