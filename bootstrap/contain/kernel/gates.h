/* A context's two gates: one for its libc, and one for the system calls that its modules make
 * themselves. Each knows which calls simply run, so those never reach any C code. */
#ifndef BERTH_CONTAIN_KERNEL_GATES_H
#define BERTH_CONTAIN_KERNEL_GATES_H

#include "arch/system_calls.h"
#include "context/resource.h"

struct context;

struct context_gate {
    struct gate gate;
    struct context *context;
};

struct gates {
    struct context_gate of_libc;
    struct context_gate of_modules;
};

extern const struct resource gate_resource;

static inline struct gates *gates_of(const struct context *context) {
    return resource_state(context, &gate_resource);
}

enum gate_setting {
    GATES_PLAIN,      /* its numbers for descriptors are the real ones */
    GATES_WITH_VIEW,  /* its descriptors need translating */
    GATES_OF_PROCESS, /* it has a process to itself */
    GATES_OPEN,       /* every call runs, while a copy of libc starts */
    GATE_SETTINGS
};

void gates_prepare(void);
const unsigned char *gate_passes(enum gate_setting setting);
/* A context that has a process to itself keeps GATES_OF_PROCESS, whatever is asked for. */
void gates_set(struct context *context, enum gate_setting setting);

#endif
