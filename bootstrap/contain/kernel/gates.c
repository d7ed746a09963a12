/* Derives from table.c one array for each gate_setting, which says by number whether a call runs at
 * once. A context changes its setting by pointing its gates at another array. */
#include "gates.h"

#include "arch/system_calls.h"
#include "context/context.h"
#include "context/resource.h"
#include "table.h"

static unsigned char passes[GATE_SETTINGS][SYSTEM_CALL_NUMBERS] LARGE;

/* Memory calls are followed even in a process of the context's own, since its heap must still lie
 * where free() expects it. */
void gates_prepare(void) {
    for (long number = 0; number < SYSTEM_CALL_NUMBERS; number++) {
        const struct row *row = row_of(number);
        bool is_plain = row->treatment == PASSED && !row->processes;
        passes[GATES_OPEN][number] = true;
        passes[GATES_PLAIN][number] = is_plain;
        passes[GATES_WITH_VIEW][number] = is_plain && !row->descriptors;
        passes[GATES_OF_PROCESS][number] = row->family != MEMORY && row->family != OLDER_FORM &&
                                           !row->folders && !row->paths && !row->processes;
    }
}

const unsigned char *gate_passes(enum gate_setting setting) {
    return passes[setting];
}

void gates_set(struct context *context, enum gate_setting setting) {
    struct gates *gates = gates_of(context);
    if (context->life.has_process)
        setting = GATES_OF_PROCESS;
    gates->of_libc.gate.passes = gates->of_modules.gate.passes = passes[setting];
}

const struct resource gate_resource = {RESOURCE_STATE(struct gates), .is_contained = true,
                                       .reset = resource_keep_state};
