/* A module's GOT entries for optind and its kin are pointed at the context's own variables. libc's
 * getopt still does the parsing: the context's state is swapped into libc around each call. */
#include "getopt.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/text.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/resource.h"
#include "elf/file.h"
#include "glibc/getopt_state.h"
#include "glibc/libraries.h"
#include "glibc/link_maps.h"
#include "glibc/relro.h"
#include "glibc/shelter.h"
#include "image/hook.h"
#include "image/module.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct option_state {
    int index;
    int report;
    int unknown;
    char *argument;
    struct option_place place;
    bool has_begun;
};

static struct option_state *state_of(struct context *context) {
    struct option_state *state = resource_use(context, &getopt_resource);
    if (!state->has_begun)
        *state = (struct option_state){1, 1, '?', .has_begun = true};
    return state;
}

void options_begin(struct context *context) {
    if (!(context->modules.traits & TRAIT_PARSES_OPTIONS))
        return;
    state_of(context)->has_begun = false;
    state_of(context);
}

static void *own_variable(struct context *context, const char *name) {
    if (strcmp(name, "optind") == 0)
        return &state_of(context)->index;
    if (strcmp(name, "opterr") == 0)
        return &state_of(context)->report;
    if (strcmp(name, "optopt") == 0)
        return &state_of(context)->unknown;
    return strcmp(name, "optarg") == 0 ? &state_of(context)->argument : NULL;
}

static void redirect_variable(const char *name, void **entry, void *context) {
    void *own = starts_with(name, "opt") && *entry == host_symbol(name, NULL)
                    ? own_variable(context, name)
                    : NULL;
    if (own)
        *entry = own;
}

/* Points the new modules' GOT entries at the context's variables. An executable has been handed the
 * process and a contained context has its own libc, so those two keep libc's variables. */
static berth_status redirect_batch(struct context *context, const struct batch *batch) {
    for (size_t i = 0;
         i < batch->job.fresh.count && !batch->job.in_executable && !context->containment; i++) {
        const struct module *module = batch->job.fresh.items[i];
        if (!(module->image->traits & TRAIT_PARSES_OPTIONS))
            continue;
        const struct elf *elf = module_elf(module);
        if (!relro_protect(module->base, elf->segments, elf->segment_count, PROT_READ | PROT_WRITE))
            return fail_system("cannot give %s its own getopt", module_path(module));
        link_map_visit_variables(module->map, redirect_variable, context);
        relro_protect(module->base, elf->segments, elf->segment_count, PROT_READ);
    }
    return BERTH_OK;
}

const struct resource getopt_resource = {RESOURCE_STATE(struct option_state), TRAIT_PARSES_OPTIONS,
                                         .linked = redirect_batch, .reset = options_begin};

static struct option_state exchange(struct option_state next) {
    struct option_state last = {optind, opterr, optopt, optarg, getopt_state_exchange(next.place),
                                true};
    optind = next.index;
    opterr = next.report;
    optopt = next.unknown;
    optarg = next.argument;
    return last;
}

/* libc has the context's state for the length of one call. A cancellation or a fork in that time
 * would leave the mutex locked and the host's state swapped out, so both are held off. */
static uintptr_t hook_getopt(const struct wrapped_call *call) {
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    struct option_state *own = state_of(call->caller->context);
    int cancellation = cancellation_off();
    mutex_lock_against_forks(&one_at_a_time);
    struct option_state hosts = exchange(*own);
    uintptr_t result = hook_wrapped(call);
    *own = exchange(hosts);
    mutex_unlock_for_forks(&one_at_a_time);
    cancellation_restore(cancellation);
    return result;
}

#define PARSER(symbol)                                                                             \
    WRAPPING(symbol, hook_getopt, .traits = TRAIT_PARSES_OPTIONS, .flags = HOOK_NOT_IN_EXECUTABLES)

void getopt_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        PARSER("getopt"),
        PARSER("__posix_getopt"),
        PARSER("getopt_long"),
        PARSER("getopt_long_only"),
        WATCHED("optind", TRAIT_PARSES_OPTIONS),
        WATCHED("opterr", TRAIT_PARSES_OPTIONS),
        WATCHED("optopt", TRAIT_PARSES_OPTIONS),
        WATCHED("optarg", TRAIT_PARSES_OPTIONS),
    };
    hooks_add(table, rows, COUNT(rows));
}
