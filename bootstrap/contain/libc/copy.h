/* A context's own libc: a copy of the template. Streams, the locale, the time zone, the
 * environment, static buffers, the heap and libc's locks are then the context's memory. They go
 * with an unload, come back with a restore, and can be abandoned at any instruction. */
#ifndef BERTH_CONTAIN_LIBC_COPY_H
#define BERTH_CONTAIN_LIBC_COPY_H

#include "base/macros.h"
#include "berth.h"
#include "context/context.h"
#include "context/members.h"
#include "context/resource.h"
#include "glibc/libc_locals.h"
#include "template.h"

#include <stddef.h>
#include <stdint.h>

struct context;
struct module;

extern const struct resource libc_resource;

/* Makes the template and checks it, or says why this glibc cannot be copied. */
berth_status libc_prepare(void);

/* Gives a context its copy of libc, or after a reset starts that copy anew. The copy's heap is to
 * begin at `heap`. */
berth_status libc_begin(struct context *context, uintptr_t heap);

/* Unmaps the copies that are kept for the next contexts, and closes the template's file unless a
 * context has a copy. */
void libc_drop_idle(void);
/* Calls libc_drop_idle, once it has itself been called more than `collections` times since a copy
 * was last taken. */
void libc_age_idle(unsigned collections);

/* What an import leads to in the copy, or NULL. `version` may be NULL. */
void *libc_symbol(const struct module *libc, const char *name, const char *version);

/* The copy's function of that name, with the type of the host's. It is looked up once. */
#define OWN(context, name)                                                                         \
    ({                                                                                             \
        static _Atomic uintptr_t offset;                                                           \
        (__typeof__(&(name)))libc_function((context)->libc, #name, &offset);                       \
    })

static inline any_function libc_function(const struct module *libc, const char *name,
                                         _Atomic uintptr_t *offset) {
    if (RARELY(!*offset))
        *offset = (uintptr_t)libc_symbol(libc, name, NULL) - libc->base;
    return (any_function)(libc->base + *offset);
}

/* The copy's variable, or an executable's that has taken its place. */
void *libc_variable_of(const struct context *context, const char *name);

/* Binds the copy's references to its own variables, such as `environ`, to the executable's, where
 * that defines them too. */
void libc_bind_to(const struct context *context, const struct module *executable);

/* Puts the member's thread-local variables for the copy in place on the calling thread. Gives what
 * libc_locals_switch needs to undo that. */
static inline struct libc_locals *libc_enter(const struct context *context, struct member *member) {
    return libc_locals_enter(&member->locals, context->libc, context->libc->base);
}

struct libc_cells *libc_cells(const struct context *context);

#endif
