/* Notes which context has started profiling. An unload stops profil, but must wait until the
 * context has stopped sprofil itself. */
#include "profile.h"

#include "base/macros.h"
#include "context/context.h"
#include "context/holds.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"

#include <stdatomic.h>
#include <sys/profil.h>
#include <sys/time.h>

/* glibc's declaration forbids the NULL by which profiling is stopped. */
int profile(unsigned short *counts, size_t size, size_t offset, unsigned scale) __asm__("profil");

static _Atomic uint64_t owner; /* the id of the context whose profil() is running */

static void stop_profile(struct context *context) {
    if (atomic_compare_exchange_strong(&owner, &(uint64_t){context->id}, 0))
        profile(NULL, 0, 0, 0);
}

const struct resource profile_resource = {NO_RESOURCE_STATE, .quiet = stop_profile};

static int hook_profil(const struct module *caller, unsigned short *counts, size_t size,
                       size_t offset, unsigned scale) {
    resource_use(caller->context, &profile_resource);
    int result = profile(counts, size, offset, scale);
    if (result == 0)
        owner = counts ? caller->context->id : 0;
    return result;
}

/* While sprofil is running, any further call stops it. It holds the context and is not stopped by
 * the unload, since glibc frees its memory twice if it is then started again. */
static int hook_sprofil(const struct module *caller, struct prof *regions, int count,
                        struct timeval *period, unsigned flags) {
    static _Atomic(struct context *) running;
    int result = sprofil(regions, count, period, flags);
    struct context *stopped = result == 0 ? atomic_exchange(&running, NULL) : NULL;
    if (stopped) {
        context_drop_hold(stopped, &running);
    } else if (result == 0 && count > 0) {
        context_add_hold(caller->context, "profiling by sprofil, which it has not stopped",
                         &running);
        running = caller->context;
    }
    return result;
}

void profile_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WITH_CALLER("profil", hook_profil),
        WITH_CALLER("sprofil", hook_sprofil),
    };
    hooks_add(table, rows, COUNT(rows));
}
