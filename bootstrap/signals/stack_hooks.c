/* Each thread lists the signal stacks that contexts have given it, each with the stack that it
 * replaced. They can then be taken back in any order. */
#include "stack_hooks.h"

#include "base/macros.h"
#include "base/process.h"
#include "context/context.h"
#include "context/thread_tasks.h"
#include "image/hook.h"
#include "image/module.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Only its own thread can take a signal stack back, so each is a task of that thread. */
struct signal_stack {
    struct signal_stack *next;
    void *memory;
    stack_t beneath;
};

static THREAD_LOCAL struct signal_stack *stacks;

static void take_back(void *argument) {
    struct signal_stack *stack = argument;
    for (struct signal_stack **link = &stacks; *link;) {
        struct signal_stack *other = *link;
        if (other->beneath.ss_sp == stack->memory && other != stack)
            other->beneath = stack->beneath;
        if (other == stack)
            *link = stack->next;
        else
            link = &other->next;
    }
    stack_t current;
    if (sigaltstack(NULL, &current) == 0 && current.ss_sp == stack->memory)
        sigaltstack(&stack->beneath, NULL);
    free(stack);
}

void signal_stack_restore(struct context *context) {
    thread_tasks_run_kind(context, take_back);
}

static int install(struct context *context, const stack_t *wanted) {
    struct signal_stack *stack = malloc(sizeof *stack);
    if (!stack || !thread_task_add(context, NULL, "which has a signal stack of the context's",
                                   take_back, stack)) {
        free(stack);
        errno = ENOMEM;
        return -1;
    }
    *stack = (struct signal_stack){stacks, wanted->ss_sp, {.ss_flags = SS_DISABLE}};
    stacks = stack;
    return sigaltstack(wanted, &stack->beneath);
}

static bool is_in_force(const stack_t *stack) {
    stack_t current;
    return sigaltstack(NULL, &current) == 0 && current.ss_sp == stack->ss_sp &&
           current.ss_size == stack->ss_size && current.ss_flags == stack->ss_flags;
}

/* Disabling, or putting back the stack beneath, takes back the context's own and leaves the host's.
 * A vforked child has a stack of its own but its parent's memory, so it must record nothing. */
static int hook_sigaltstack(const struct module *caller, const stack_t *wanted, stack_t *old) {
    stack_t current;
    if (!wanted || getpid() != recorded_process() || sigaltstack(NULL, &current) != 0 ||
        (current.ss_flags & SS_ONSTACK))
        return sigaltstack(wanted, old);
    /* The new stack is tried and undone first, so that nothing has changed if the kernel refuses
     * it. */
    if (sigaltstack(wanted, NULL) != 0 || sigaltstack(&current, NULL) != 0)
        return -1;
    signal_stack_restore(caller->context);
    int result = (wanted->ss_flags & SS_DISABLE) || is_in_force(wanted)
                     ? 0
                     : install(caller->context, wanted);
    if (result == 0 && old)
        *old = current;
    return result;
}

void signal_stack_hooks(struct hook_table *table) {
    const struct hook rows[] = {WITH_CALLER("sigaltstack", hook_sigaltstack)};
    hooks_add(table, rows, COUNT(rows));
}
