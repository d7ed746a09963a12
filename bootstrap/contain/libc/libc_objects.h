/* What libc has made for a context and must itself destroy: streams, converters and locales. They
 * stay in the host's memory, since libc links them into lists of its own. */
#ifndef BERTH_CONTAIN_LIBC_LIBC_OBJECTS_H
#define BERTH_CONTAIN_LIBC_LIBC_OBJECTS_H

#include "berth.h"
#include "context/context.h"
#include "context/resource.h"
#include "glibc/streams.h"
#include "image/hook.h"

#include <stdbool.h>
#include <sys/types.h>

struct libc_object;

struct libc_object_kind {
    /* For the unload. The context's code has run for good, and its heap may be damaged. */
    void (*discard)(struct context *context, struct libc_object *object);
    bool calls_the_context;
    const char *no_checkpoint; /* as in struct resource */
    /* These may be NULL. The first changes nothing that the code could see. */
    berth_status (*save)(struct libc_object *object);
    void (*restore)(struct context *context, struct libc_object *object);
};

struct libc_object {
    const struct libc_object_kind *kind;
    void *key;
    pid_t child;                     /* of a pipe from popen */
    struct stream_state state;       /* of a stream, as `save` has found it */
    struct stream_state saved_state; /* the same, once that checkpoint is kept */
    bool is_saved;                   /* in a checkpoint, so it must outlast the code's closing it */
    bool is_closed;
};

extern const struct resource libc_object_resource;
/* Converters and message catalogs. */
hook_family libc_object_hooks;

/* Makes it the context's. If that fails it is discarded, and errno is set. */
bool libc_object_add(struct context *context, struct libc_object object);
/* For one that the code is about to destroy. It may be another context's. The result has no
 * kind if it is nobody's. */
struct libc_object libc_object_take(struct context *context, const void *key);

#endif
