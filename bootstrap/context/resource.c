/* The list of what a context has left in the process, and its undoing. */
#include "hooks.h"

#include <stdlib.h>

void remnant_add(struct context *context, struct remnant *remnant) {
    lock();
    LIST_INSERT_HEAD(&context->resources, remnant, link);
    unlock();
}

struct remnant *remnant_find_locked(const struct context *context,
                                    void (*undo)(struct context *, struct remnant *),
                                    uintptr_t key) {
    struct remnant *remnant = NULL;
    LIST_FOREACH (remnant, &context->resources, link)
        if (remnant->undo == undo && remnant->key == key)
            break;
    return remnant;
}

bool remnant_note(struct context *context, void (*undo)(struct context *, struct remnant *),
                  uintptr_t key, bool early) {
    lock();
    struct remnant *remnant = remnant_find_locked(context, undo, key);
    if (!remnant && (remnant = malloc(sizeof *remnant))) {
        *remnant = (struct remnant){.undo = undo, .key = key, .early = early};
        LIST_INSERT_HEAD(&context->resources, remnant, link);
    }
    unlock();
    return remnant != NULL;
}

void remnant_drop(struct context *context, void (*undo)(struct context *, struct remnant *),
                  uintptr_t key) {
    lock();
    struct remnant *remnant = remnant_find_locked(context, undo, key);
    if (remnant)
        LIST_REMOVE(remnant, link);
    unlock();
    free(remnant);
}

/* An importer is among the holds, so most callers need no search. */
struct context *context_answering_for(const struct module *caller, any_function function) {
    struct context *owner = NULL;
    if (context_contains(caller->context, (uintptr_t)function))
        return caller->context;
    lock();
    if (!LIST_EMPTY(&caller->context->holds))
        TAILQ_FOREACH (owner, &all_contexts, in_process)
            if ((!owner->sealed || context_has_insider_locked(owner)) &&
                context_contains(owner, (uintptr_t)function))
                break;
    unlock();
    return owner ? owner : caller->context;
}

static void undo_resources(struct context *context, bool early_only) {
    for (;;) {
        struct remnant *remnant = NULL;
        lock();
        LIST_FOREACH (remnant, &context->resources, link)
            if (remnant->early || !early_only) {
                LIST_REMOVE(remnant, link);
                break;
            }
        unlock();
        if (!remnant)
            return;
        remnant->undo(context, remnant);
        free(remnant);
    }
}

/* Timers go before handlers, or one might fire at a signal's default action. */
static void undo(struct context *context, bool early_only) {
    timers_stop(context);
    undo_resources(context, early_only);
    signals_undo(context);
    variables_detach(context);
}

void hooks_quiet(struct context *context) {
    undo(context, true);
}

void hooks_undo(struct context *context) {
    undo(context, false);
}
