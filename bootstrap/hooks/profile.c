/* glibc's declaration forbids the NULL by which profiling is stopped. */
#include "profile.h"

#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"

#include <stdatomic.h>

int profile(unsigned short *counts, size_t size, size_t offset, unsigned scale) __asm__("profil");

static void stop_profile(struct context *context) {
    if (atomic_exchange((atomic_bool *)resource_state(context, &profile_resource), false))
        profile(NULL, 0, 0, 0);
}

const struct resource profile_resource = {RESOURCE_STATE(atomic_bool), .quiet = stop_profile};

static int hook_profil(const struct module *caller, unsigned short *counts, size_t size,
                       size_t offset, unsigned scale) {
    int result = profile(counts, size, offset, scale);
    if (result == 0)
        *(atomic_bool *)resource_use(caller->context, &profile_resource) = counts != NULL;
    return result;
}

const struct hook profile_hooks[] = {WITH_CALLER("profil", hook_profil), {0}};
