/* What a context maps. As for the kernel's limit on data, anonymous pages count against its budget
 * while they can be written, so addresses that are only reserved do not. */
#ifndef BERTH_CONTAIN_KERNEL_MAPPINGS_H
#define BERTH_CONTAIN_KERNEL_MAPPINGS_H

#include "base/lock.h"
#include "contain/heap/spans.h"
#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* What stands in for the process's. */
struct program_break {
    uintptr_t start;
    uintptr_t now;
    uintptr_t end;
};

struct mappings {
    pthread_mutex_t lock;
    struct spans spans;
    struct program_break program_break;
};

struct mappings *mappings_of(const struct context *context);

hook_family mapping_hooks;
extern const struct resource mapping_resource;

/* No fork comes while it is held. */
void mappings_lock(struct context *context);
void mappings_unlock(struct context *context);
/* Makes the system call if it is one of these, as syscall() would. */
bool mappings_take_call(struct context *context, long number, const uintptr_t arguments[6],
                        long *result);

#endif
