/* Asks the kernel before a call whether the host has replaced a handler, and has crash_signals.c
 * install the catchers again if so. */
#include "kept_handlers.h"

#include "base/macros.h"
#include "crash_signals.h"
#include "machine.h"
#include "visitors.h"

#include <errno.h>

enum {
    LONGEST_TIGHT_LOOP = 6000 /* in cycles */
};

static OUT_OF_LINE void look_at_handlers(uint32_t flags) {
    int error = errno;
    struct visitor *visitor = visitor_self();
    /* Whoever has set a handler may have set a signal stack too, so that is checked again. */
    if ((flags & BERTH_FUNCTION_KEEP_HANDLERS) && crashes_catch_again() && visitor)
        visitor->is_ready = false;
    if ((flags & BERTH_FUNCTION_INTERRUPTIBLE) && visitor) {
        interrupts_catch();
        visitor->heeds_interrupts = true;
    }
    errno = error;
}

/* In a tight loop, the system calls of a look would cost more than the guarded calls. So the look
 * is skipped if the thread's last call began less than two looks' time ago. An interpreter that
 * changes a handler takes longer than that, so nothing is missed. */
void handlers_keep(uint32_t flags) {
    static THREAD_LOCAL struct {
        uint64_t last_call;
        uint32_t length;
        uint32_t flags;
    } loop;
    uint64_t now = cycle_count();
    if (now - loop.last_call > loop.length || (flags & ~loop.flags)) {
        uint64_t start = cycle_count();
        look_at_handlers(flags);
        now = cycle_count();
        loop.length =
            now - start < LONGEST_TIGHT_LOOP / 2 ? 2 * (uint32_t)(now - start) : LONGEST_TIGHT_LOOP;
        loop.flags = flags;
    }
    loop.last_call = now;
}
