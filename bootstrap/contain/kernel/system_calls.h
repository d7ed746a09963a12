/* The system calls that a context makes through syscall() or by itself, as far as they open or
 * close descriptors or end the process. */
#ifndef BERTH_CONTAIN_KERNEL_SYSTEM_CALLS_H
#define BERTH_CONTAIN_KERNEL_SYSTEM_CALLS_H

#include "context/resource.h"
#include "image/hook.h"
#include "object/object.h"

#include <stddef.h>

hook_family system_call_hooks;
extern const struct resource system_call_resource;

/* For a link job's `spare_code`. */
size_t system_calls_room(struct object *object);

#endif
