/* Keeps the list of contexts that a signal handler searches, and retains the catchers that each
 * context needs. A context gets catchers only as it comes to need them, since they replace the
 * host's actions. */
#include "outside.h"

#include "catchers.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/resource.h"
#include "lock.h"
#include "state.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

static _Atomic(struct context *) listed;

static void enlist(struct context *context) {
    struct signal_state *state = signals_of(context);
    sigset_t mask;
    if (state->is_listed)
        return;
    signal_lock(&mask);
    if (!state->is_listed) {
        state->next = listed;
        listed = context;
    }
    state->is_listed = true;
    signal_unlock(&mask);
}

/* Retains a catcher for each of the signals that the context has none for yet. The crash signals
 * always have one. SIGCHLD needs none, since the context's children are watched one by one. glibc
 * keeps 32 and 33 for itself, and berth keeps STOP_SIGNAL and the one after it. */
static void catch_signals(struct context *context, uint64_t signals) {
    const uint64_t taken = (uint64_t)3 << 31 | (uint64_t)3 << (STOP_SIGNAL - 1);
    signals &= ~(CRASH_SIGNALS | UNBLOCKABLE | SIGNAL_BIT(CHLD) | taken);
    catchers_retain(signals & ~atomic_fetch_or(&signals_of(context)->caught, signals));
}

/* Leaves out the signals that the host ignores. exec keeps SIG_IGN but resets a handler, so a
 * catcher would keep the host's children from ignoring the signal. */
static uint64_t not_ignored(uint64_t signals) {
    for (uint64_t left = signals; left; left &= left - 1)
        if (catcher_host_ignores(__builtin_ctzll(left) + 1))
            signals &= ~(left & -left);
    return signals;
}

void outside_begin(struct context *context) {
    catch_signals(context, not_ignored(WRITE_SIGNALS));
}

void outside_note_interest(struct context *context, uint64_t signals) {
    enlist(context);
    catch_signals(context,
                  signals_of(context)->expects_outsiders ? signals : signals & WRITE_SIGNALS);
    /* The shutdown service may have covered a catcher, but must give way to the program's own
     * action. Retaining puts the catcher on top again. Releasing only undoes the count. */
    if (signals_of(context)->is_the_program &&
        (signals &= signals_of(context)->caught & ~SIGNAL_BIT(CHLD))) {
        catchers_retain(signals);
        catchers_release(signals);
    }
}

void outside_expect(struct context *context) {
    struct signal_state *state = signals_of(context);
    if (atomic_exchange(&state->expects_outsiders, true))
        return;
    /* While the host ignores SIGCHLD, the kernel would drop the status of the context's children.
     */
    if (catcher_host_ignores(SIGCHLD))
        catchers_retain(SIGNAL_BIT(CHLD) & ~atomic_fetch_or(&state->caught, SIGNAL_BIT(CHLD)));
    uint64_t signals = not_ignored(~(HARMLESS_SIGNALS | PAUSING_SIGNALS));
    for (int number = 1; number < NSIG; number++)
        if (action_is_handler(&state->actions[number - 1]))
            signals |= signal_bit(number);
    outside_note_interest(context, signals);
}

void outside_set_program(struct context *context, bool is_the_program) {
    signals_of(context)->is_the_program = is_the_program;
    if (is_the_program)
        outside_expect(context);
}

struct context *outside_find(bool (*matches)(struct context *context, void *user), void *user) {
    sigset_t mask;
    if (!listed)
        return NULL;
    signal_lock(&mask);
    struct context *context = listed;
    while (context && !matches(context, user))
        context = signals_of(context)->next;
    if (context)
        signals_of(context)->users++;
    signal_unlock(&mask);
    return context;
}

void outside_let_go(struct context *context) {
    signals_of(context)->users--;
}

static void take_off_list(struct context *context) {
    struct signal_state *state = signals_of(context);
    sigset_t mask;
    signal_lock(&mask);
    struct context *before = NULL;
    for (struct context *each = listed; each != context; each = signals_of(each)->next)
        before = each;
    if (before)
        signals_of(before)->next = state->next;
    else
        listed = state->next;
    state->is_listed = false;
    signal_unlock(&mask);
}

/* The context has stopped, so a handler of its own that is still running soon leaves. */
static void withdraw(struct context *context) {
    struct signal_state *state = signals_of(context);
    if (state->is_listed)
        take_off_list(context);
    while (state->users)
        sched_yield();
    state->expects_outsiders = false;
    catchers_release(atomic_exchange(&state->caught, 0));
}

const struct resource outside_resource = {NO_RESOURCE_STATE, .is_contained = true,
                                          .undo = withdraw};
