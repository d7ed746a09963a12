/* Decides what a context's exit() ends. Usually it jumps back to the innermost frame. Where there
 * is none to go back to, it stops a contained context, or else ends the process. */
#include "exit.h"

#include "base/macros.h"
#include "base/process.h"
#include "berth.h"
#include "construction.h"
#include "context.h"
#include "events.h"
#include "exit_handlers.h"
#include "frame.h"
#include "glibc/cancellation.h"
#include "glibc/thread_record.h"
#include "openmp.h"
#include "resource.h"
#include "thread_tasks.h"

#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

static _Noreturn void jump_out(struct frame *frame, struct ending ending) {
    frame->ending = ending;
    if (frame->before_jump)
        frame->before_jump(frame);
    if (frame->context && frame->context->containment)
        thread_record_restore(frame->before.record);
    if (frame->restores_mask && frame->context)
        resources_after_jump(frame->context);
    jump_across_stacks(frame->jump, FRAME_JUMP);
}

/* Stops a contained context for an exit() that has no caller to return to. A program's exit
 * handlers run first, as in a process. A library's never run: they are left for the unload, and a
 * stopped context runs no code. For an exit() in one of those handlers this just returns. */
static void stop_by_exit(struct context *context, struct ending ending) {
    static THREAD_LOCAL bool is_in_handlers;
    if (is_in_handlers)
        return;
    is_in_handlers = true;
    if (!ending.abrupt && context->construction.arguments.words)
        ending = exit_handlers_run_ahead(context, ending.code);
    if (!ending.abrupt && context->modules.executable) {
        context_run_destructors(context);
        ending = exit_handlers_run_all(context, ending.code);
    }
    if (!ending.abrupt)
        context->containment->flush(context);
    is_in_handlers = false;
    context->containment->stop(context, STOPPED_BY_EXIT, ending.code);
}

void context_end_process(struct context *context, struct ending ending) {
    if (!ending.abrupt) {
        thread_tasks_run(context);
        ending = exit_handlers_run_ahead(context, ending.code);
        context_run_destructors(context);
        ending = exit_handlers_run_all(context, ending.code);
        context->containment->flush(context);
    }
    _exit(ending.code);
}

/* It jumps only to a frame that this process has made on this thread. A forked child must not go on
 * with the host's code, and neither must any thread that the host has not asked to come back from
 * exit(). */
void context_exit(struct context *context, struct ending ending) {
    struct context *inner = context || !innermost_frame() ? context : innermost_frame()->context;
    if (inner && inner->life.has_process)
        context_end_process(inner, ending);
    struct frame *frame = frame_for_exit();
    bool in_team = frame && openmp_team_is_in_the_way(frame->context);
    if (frame && frame->context && frame->context->containment &&
        (in_team || thread_home() == frame->context->id))
        stop_by_exit(frame->context, ending);
    if (frame && !in_team && !(ending.abrupt && run_is_final()))
        jump_out(frame, ending);
    if (frame && !in_team)
        frame_of_run()->before_process_ends(frame_of_run());
    if (ending.abrupt)
        _exit(ending.code);
    bool is_on_plain_thread =
        (!innermost_frame() || innermost_frame()->is_thread) && getpid() == recorded_process();
    if (context && (in_team || is_on_plain_thread)) {
        thread_tasks_run(context);
        ending = exit_handlers_run_ahead(context, ending.code);
        runtime_tell(context->runtime, context, BERTH_EVENT_EXIT, "", ending.code);
    }
    exit(ending.code);
}
