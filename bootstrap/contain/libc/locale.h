/* A context's own locale, which begins as "C". To libc it is the thread's locale, for as long as
 * that thread is in the context. An executable is lent the process's instead. */
#ifndef BERTH_CONTAIN_LIBC_LOCALE_H
#define BERTH_CONTAIN_LIBC_LOCALE_H

#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"

#include <locale.h>

hook_family locale_hooks;
extern const struct resource locale_resource;

/* For a new context. */
void locale_begin(struct context *context);
/* It stays at one address, so a change reaches every thread. */
static inline locale_t locale_of(const struct context *context) {
    return resource_state(context, &locale_resource); /* its state begins with that */
}

#endif
