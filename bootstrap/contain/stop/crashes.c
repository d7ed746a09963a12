/* Keeps the signal and the backtrace of a context's first crash, and has stopping.c stop the
 * context. The addresses become names only later, in crash_describe, since a signal handler cannot
 * look them up. */
#include "crashes.h"

#include "backtrace.h"
#include "base/demangle.h"
#include "base/paths.h"
#include "base/text.h"
#include "context/context.h"
#include "context/events.h"
#include "context/frame.h"
#include "context/hold_report.h"
#include "context/modules.h"
#include "context/resource.h"
#include "glibc/shelter.h"
#include "registers.h"
#include "safe_points.h"
#include "stopping.h"

#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

struct crash {
    atomic_bool is_recorded;
    int signal;
    const char *what; /* NULL if the signal says it all */
    const void *address;
    bool has_address;
    size_t count;
    uintptr_t frames[MOST_FRAMES];
};

static struct crash *crash_of(const struct context *context) {
    return resource_state(context, &crash_resource);
}

static berth_status forget_crash(struct context *context, void *saved) {
    (void)saved;
    crash_of(context)->is_recorded = false;
    return BERTH_OK;
}

const struct resource crash_resource = {RESOURCE_STATE(struct crash), .is_contained = true,
                                        .restore = forget_crash};

/* Of several threads that crash at once, the first is reported. The others wait until it has
 * stopped the context. */
static void record(struct context *context, struct crash crash, const struct backtrace *trace) {
    struct crash *own = crash_of(context);
    if (context->life.stop || atomic_exchange(&own->is_recorded, true)) {
        while (!context->life.stop)
            sched_yield();
        return;
    }
    /* A return address lies after its call, perhaps in the next function, so 1 is taken off. */
    for (; crash.count < trace->count; crash.count++)
        crash.frames[crash.count] =
            trace->frames[crash.count].code - !trace->frames[crash.count].is_interrupted;
    crash.is_recorded = true;
    *own = crash;
    context_begin_stop(context, STOPPED_BY_CRASH, 128 + crash.signal);
}

struct frame *contained_frame(void) {
    struct frame *frame = frame_for_exit();
    return frame && frame->can_jump && frame->context && frame->context->containment ? frame : NULL;
}

struct frame *frame_to_leave(void) {
    return is_in_berths_work() ? NULL : contained_frame();
}

void context_stop(struct context *context, enum stop why, int code) {
    struct frame *frame = frame_to_leave();
    context_begin_stop(context, why, code);
    if (frame && frame->context == context && !frame->is_unstoppable)
        leave_stopped(frame);
}

/* Records a crash at the calling thread's present place. The innermost frames are berth's own, and
 * are left out, since they would only hide the context's. */
static void record_here(struct context *context, struct crash crash) {
    struct backtrace trace;
    size_t first = 0;
    backtrace_take(&trace, NULL);
    while (first < trace.count && !context_contains(context, trace.frames[first].code))
        first++;
    memmove(trace.frames, trace.frames + first, (trace.count -= first) * sizeof *trace.frames);
    record(context, crash, &trace);
}

void context_crash(struct context *context, const char *what, const void *address) {
    record_here(
        context,
        (struct crash){.signal = SIGABRT, .what = what, .address = address, .has_address = true});
    context_stop(context, STOPPED_BY_CRASH, 0);
}

void context_kill(struct context *context, int signal) {
    if (context->life.stop)
        return;
    record_here(context, (struct crash){.signal = signal});
    if (innermost_frame() && innermost_frame()->context == context)
        signal_own_thread();
}

static void add_frame(struct text *text, const struct context *context, uintptr_t code) {
    Dl_info info;
    text_add(text, "\n  ");
    if (context_module_at(context, code)) {
        context_add_place(text, context, code);
    } else if (!dladdr((void *)code, &info)) {
        text_add(text, "%#lx", (unsigned long)code);
    } else {
        if (info.dli_sname)
            text_add_demangled(text, info.dli_sname);
        else
            text_add(text, "offset %#lx", (unsigned long)(code - (uintptr_t)info.dli_fbase));
        text_add(text, " in %s",
                 context_contains(context, code) ? "its libc" : path_for_people(info.dli_fname));
    }
}

static berth_status add_frames(void *argument) {
    struct text *text = ((void **)argument)[0];
    const struct context *context = ((void **)argument)[1];
    const struct crash *crash = crash_of(context);
    modules_begin_reading(context);
    for (size_t i = 0, repeats = 0; i < crash->count; i += 1 + repeats) {
        for (repeats = 0;
             i + repeats + 1 < crash->count && crash->frames[i + repeats + 1] == crash->frames[i];)
            repeats++;
        add_frame(text, context, crash->frames[i]);
        if (repeats)
            text_add(text, ", %zu times%s", repeats + 1,
                     i + repeats + 1 == MOST_FRAMES ? " or more" : "");
    }
    modules_end_reading(context);
    return BERTH_OK;
}

void crash_describe(struct text *text, const struct context *context) {
    const struct crash *crash = crash_of(context);
    if (sigabbrev_np(crash->signal))
        text_add(text, " has crashed with SIG%s (%s)", sigabbrev_np(crash->signal),
                 crash->what ? crash->what : sigdescr_np(crash->signal));
    else
        text_add(text, " has crashed with signal %d", crash->signal);
    if (crash->has_address)
        text_add(text, " at address 0x%lx", (unsigned long)crash->address);
    call_sheltered(add_frames, (void *[]){text, (void *)context});
}

/* A SIGSEGV close to the stack pointer is taken for an overflow, unless it comes from running code
 * there. */
static const char *nature_of(const siginfo_t *info, const void *machine) {
    enum {
        NEAR = 64 << 10
    };
    bool is_at_stack =
        (uintptr_t)info->si_addr - interrupted_stack(machine) + NEAR < 2 * (uintptr_t)NEAR;
    return info->si_signo == SIGSEGV && info->si_code > 0 && is_at_stack &&
                   (uintptr_t)info->si_addr != interrupted_code(machine)
               ? "stack overflow"
               : NULL;
}

/* After a call of a bad address, there are no unwind tables for where the thread stands. The return
 * address is still there, though, so the backtrace can begin at the call. */
static void go_back_to_call(void *machine) {
    if (is_on_own_stack((void *)interrupted_stack(machine)))
        resume_at_call(machine);
}

bool crash_by_signal(struct frame *frame, const siginfo_t *info, void *machine) {
    struct backtrace trace;
    bool is_fault = info->si_code > 0;
    struct crash crash = {.signal = info->si_signo,
                          .what = nature_of(info, machine),
                          .address = info->si_addr,
                          .has_address = is_fault};
    if (is_fault && crash.signal == SIGSEGV &&
        (uintptr_t)crash.address == interrupted_code(machine))
        go_back_to_call(machine);
    backtrace_take(&trace, machine);
    bool cannot_go_on = is_fault || backtrace_has_abort(&trace);
    if (cannot_go_on && is_in_berths_work())
        return false;
    record(frame->context, crash, &trace);
    if (cannot_go_on)
        leave_stopped_from_handler(frame, machine);
    signal_own_thread();
    return true;
}
