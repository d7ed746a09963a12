/* The threads of a context that nobody has joined or detached. Each keeps a stack until somebody
 * does, so the unload joins them. Signal stacks are berth's on all of a context's threads. */
#ifndef BERTH_CONTAIN_LIBC_OWN_THREADS_H
#define BERTH_CONTAIN_LIBC_OWN_THREADS_H

#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"

hook_family own_thread_hooks;
extern const struct resource own_thread_resource;

/* For one of its threads that is starting. */
void own_thread_begin(struct context *context);
/* In a forked child: a thread that was in the context has stayed with the parent. */
void own_threads_note_loss(struct context *context);

#endif
