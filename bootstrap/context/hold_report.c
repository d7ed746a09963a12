/* Lists a context's handles, calls and holds under the lock, and under each context that holds it
 * that one's holders in turn. The list is a copy, so that it can be visited without the lock. */
#include "hold_report.h"

#include "base/demangle.h"
#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/paths.h"
#include "base/text.h"
#include "context.h"
#include "elf/symbols.h"
#include "glibc/shelter.h"
#include "handle.h"
#include "holds.h"
#include "image/module.h"
#include "modules.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

struct report {
    struct context *subject;
    struct list holders; /* each a berth_holder followed by its description */
    uint64_t walk;       /* marks the contexts whose holders are listed already */
    unsigned depth;
    bool failed;
};

/* Adds a holder with the text as its description, and frees the text. */
static void add(struct report *report, berth_holder_kind kind, pid_t thread, struct text *text) {
    char *description = text_finish(text);
    size_t size = description ? strlen(description) + 1 : 0;
    berth_holder *holder = description ? malloc(sizeof *holder + size) : NULL;
    if (holder)
        *holder = (berth_holder){sizeof *holder, kind, report->depth, thread,
                                 memcpy(holder + 1, description, size)};
    report->failed |= !list_push_owned(&report->holders, holder);
    free(description);
}

static void add_words(struct report *report, berth_holder_kind kind, pid_t thread,
                      const char *words) {
    struct text text = {0};
    text_add(&text, "%s", words);
    add(report, kind, thread, &text);
}

void context_add_place(struct text *text, const struct context *context, uintptr_t address) {
    const struct module *module = context_module_at(context, address);
    if (!module) {
        text_add(text, "code outside the context");
        return;
    }
    const char *function = elf_function_at(module_elf(module), address - module->base);
    if (function)
        text_add_demangled(text, function);
    else
        text_add(text, "offset %#lx", (unsigned long)(address - module->base));
    text_add(text, " in %s", path_for_people(module_path(module)));
}

static void add_handle(const char *label, bool closed, unsigned calls, void *report) {
    struct text text = {0};
    text_add(&text, "handle \"%s\"", label);
    if (closed)
        text_add(&text, ", closed");
    if (calls)
        text_add(&text, ", %u call%s in progress", calls, calls == 1 ? "" : "s");
    add(report, BERTH_HOLDER_HANDLE, 0, &text);
}

static void add_holders(struct report *report, struct context *context);

static const char *const dependencies[] = {[HOLD_IMPORTER] = "imports a module from it",
                                           [HOLD_CHILD] = "was opened by its code",
                                           [HOLD_SERVICE_USER] = "uses a service of it",
                                           [HOLD_LOADER_USER] =
                                               "runs a program through its loader"};

static berth_holder_kind public_kind(const struct hold *hold) {
    if (hold->holder)
        return BERTH_HOLDER_CONTEXT;
    return hold_is_by_thread(hold) ? BERTH_HOLDER_THREAD : BERTH_HOLDER_OTHER;
}

static void add_hold(struct report *report, const struct hold *hold) {
    struct text text = {0};
    if (hold->holder) {
        context_add_name(&text, hold->holder);
        text_add(&text, " (%s), which ",
                 hold->holder->life.state == BERTH_STATE_OPEN ? "open" : "unloading");
    } else if (hold_is_by_thread(hold)) {
        while (!hold->thread) /* it has been created, and is about to run */
            sched_yield();
        text_add(&text, "thread %d, ", hold->thread);
    }
    text_add(&text, "%s", hold->holder ? dependencies[hold->kind] : hold->what);
    if (hold->code && context_contains(hold->held, (uintptr_t)hold->code)) {
        text_add(&text, " at ");
        context_add_place(&text, hold->held, (uintptr_t)hold->code);
    }
    add(report, public_kind(hold), hold->thread, &text);
    if (hold->holder && holds_visit_locked(hold->holder, report->walk)) {
        report->depth++;
        add_holders(report, hold->holder);
        report->depth--;
    }
}

static void add_holders(struct report *report, struct context *context) {
    const struct hold *hold = NULL;
    /* Whether the calling thread is making a checkpoint or a restore. Handles do not stand in the
     * way of those, but the context's own threads may. */
    bool is_mine = context->life.epoch == EPOCH_FROZEN &&
                   pthread_equal(context->life.finisher, pthread_self());
    context_reap_holds_locked(context);
    if (!is_mine)
        handle_describe_locked(context, add_handle, report);
    for (unsigned i = 0; i < context->life.calls; i++)
        add_words(report, BERTH_HOLDER_CALL, 0, "a run, load or callback in progress");
    LIST_FOREACH (hold, &context->holds.list, link)
        if (!hold_is_no_obstacle(hold) ||
            (hold_is_own_thread(hold) && !hold->is_idle && (context->life.stop || is_mine)))
            add_hold(report, hold);
    if (context->life.finalized)
        add_words(report, BERTH_HOLDER_OTHER, 0,
                  "the process's exit, during which it stays mapped");
    if (context->life.busy && !is_mine)
        add_words(report, BERTH_HOLDER_CALL, 0, "an unload or reset in progress");
    else if (context->holds.obstacle)
        add_words(report, context->holds.obstacle_thread ? BERTH_HOLDER_THREAD : BERTH_HOLDER_OTHER,
                  context->holds.obstacle_thread, context->holds.obstacle);
}

static berth_status make_report(void *argument) {
    struct report *report = argument;
    lock();
    report->walk = holds_begin_walk_locked();
    add_holders(report, report->subject);
    unlock();
    return BERTH_OK;
}

bool context_visit_holders(struct context *context, void (*visit)(const berth_holder *, void *),
                           void *user) {
    struct report report = {.subject = context};
    report.failed |= call_sheltered(make_report, &report) != BERTH_OK;
    for (size_t i = 0; !report.failed && i < report.holders.count; i++)
        visit(report.holders.items[i], user);
    list_free_with_items(&report.holders);
    return !report.failed;
}

static void add_line(const berth_holder *holder, void *text) {
    enum {
        DEEPEST_INDENT = 32
    };
    text_add(text, "\n%*s%s",
             2 + 2 * (int)(holder->depth < DEEPEST_INDENT ? holder->depth : DEEPEST_INDENT), "",
             holder->description);
}

berth_status context_fail_held(struct context *context) {
    struct text text = {0};
    context_add_name(&text, context);
    text_add(&text, " is still held by");
    size_t heading = text.length;
    context_visit_holders(context, add_line, &text);
    if (text.length == heading)
        text_add(&text, " something that has just let go");
    error_set("%s", text.failed ? "the context is still held" : text.data);
    free(text.data);
    return BERTH_HELD;
}
