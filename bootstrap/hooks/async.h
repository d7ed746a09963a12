/* Hooks for the work that libc does on threads of its own: asynchronous I/O, getaddrinfo_a and the
 * notifications of message queues. */
#ifndef BERTH_HOOKS_ASYNC_H
#define BERTH_HOOKS_ASYNC_H

#include "context/resource.h"
#include "image/hook.h"

hook_family async_hooks;
/* The message queues that a context has asked to be notified of. */
extern const struct resource queue_resource;

#endif
