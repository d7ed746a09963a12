/* The system calls that would change the whole process, or a thread of the host's. Limits, the
 * priority and the groups are kept for the context, and bind its children. The others fail with
 * EPERM. */
#ifndef BERTH_CONTAIN_KERNEL_SETTINGS_H
#define BERTH_CONTAIN_KERNEL_SETTINGS_H

#include "call.h"
#include "context/members.h"
#include "context/resource.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>

struct context;

extern const struct resource setting_resource;

long setting_call(struct call *call);

/* The size for a stack of the context's, in bytes: its RLIMIT_STACK up to 256 MB, or 8 MB if it has
 * no limit. */
size_t setting_stack_size(const struct context *context);

/* The limit on descriptors that the context has set for itself; or RLIM_INFINITY. */
rlim_t setting_descriptor_limit(const struct context *context);

/* In a child of the context: gives the kernel the recorded settings. It changes no record, since
 * the child may share its parent's memory. */
void settings_apply(const struct context *context);

/* Gives a thread of the host's its affinity back, as it leaves a context that has changed it. */
void settings_restore_affinity(struct member *member);

#endif
