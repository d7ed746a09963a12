/* Builds events and calls the host with them, on the calling thread. Inputs and notices also
 * concern the remembered start of a process (object/starts.h), whether or not the host listens. */
#include "events.h"

#include "base/clock.h"
#include "base/text.h"
#include "context.h"
#include "object/starts.h"
#include "runtime.h"

#include <stdlib.h>

void runtime_tell(const berth_runtime *runtime, const struct context *context,
                  berth_event_kind kind, const char *text, int exit_code) {
    if (kind == BERTH_EVENT_INPUT)
        start_depends_on(text);
    else if (kind == BERTH_EVENT_NOTICE)
        start_forget();
    if (!runtime_wants(runtime, kind))
        return;
    berth_event event = {.size = sizeof event,
                         .kind = kind,
                         .exit_code = exit_code,
                         .context_id = context ? context->id : 0,
                         .context_name = context ? context->name : NULL,
                         .text = text};
    runtime->on_event(&event, runtime->user);
}

uint64_t trace_start(const berth_runtime *runtime) {
    return runtime_wants(runtime, BERTH_EVENT_TRACE) ? monotonic_ns() : 0;
}

void trace(const berth_runtime *runtime, const struct context *context, uint64_t start,
           const char *format, ...) {
    if (!runtime_wants(runtime, BERTH_EVENT_TRACE))
        return;
    unsigned long long microseconds = (monotonic_ns() - start) / 1000;
    char *what = NULL;
    va_list arguments;
    va_start(arguments, format);
    text_replace(&what, format, arguments);
    va_end(arguments);
    if (!what)
        return;
    char *line = text_format("%4llu.%03llu ms  %s", microseconds / 1000, microseconds % 1000, what);
    if (line)
        runtime_tell(runtime, context, BERTH_EVENT_TRACE, line, 0);
    free(line);
    free(what);
}
