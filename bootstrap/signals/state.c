/* The resource that holds a contained context's signal state: it saves, restores and frees that. An
 * action is filled in from the host's when it is first asked for. */
#include "state.h"

#include "arch/calls.h"
#include "berth.h"
#include "catchers.h"
#include "context/context.h"
#include "context/resource.h"
#include "queue.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

struct action *signal_action(const struct context *context, int number) {
    struct signal_state *state = signals_of(context);
    struct action hosts = {0};
    if (state->known & signal_bit(number))
        return &state->actions[number - 1];
    if (number != SIGCHLD && catcher_host_ignores(number))
        hosts.handler = SIG_IGN;
    state->actions[number - 1] = hosts;
    state->known |= signal_bit(number);
    return &state->actions[number - 1];
}

void signals_forget_feed(const struct context *context, int feed) {
    for (size_t i = 0; i < NSIG - 1; i++)
        atomic_compare_exchange_strong(&signals_of(context)->feeds[i], &(int){feed}, 0);
}

uint64_t real_mask_set(int how, uint64_t mask) {
    uint64_t before = 0;
    SYSTEM_CALL(SYS_rt_sigprocmask, how, &mask, &before, sizeof mask);
    return before;
}

void *map_once(_Atomic(void *) *place, size_t size) {
    if (*place)
        return *place;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory != MAP_FAILED && !atomic_compare_exchange_strong(place, &(void *){NULL}, memory))
        munmap(memory, size);
    return *place;
}

struct saved_signals {
    struct action actions[NSIG - 1];
    uint64_t known;
    uint64_t outside_mask;
    int feeds[NSIG - 1];
};

static berth_status save(struct context *context, void **out) {
    const struct signal_state *state = signals_of(context);
    struct saved_signals saved = {.known = state->known,
                                  .outside_mask = context->members.outside_mask};
    memcpy(saved.actions, state->actions, sizeof saved.actions);
    memcpy(saved.feeds, (const void *)state->feeds, sizeof saved.feeds);
    return save_bytes(out, &saved, sizeof saved);
}

/* After a restore, as after a fork, no signal is pending. */
static berth_status restore(struct context *context, void *argument) {
    const struct saved_signals *saved = argument;
    struct signal_state *state = signals_of(context);
    queue_discard(state->queue, &context->members.signals_queued, UINT64_MAX);
    memcpy(state->actions, saved->actions, sizeof saved->actions);
    memcpy((void *)state->feeds, saved->feeds, sizeof saved->feeds);
    state->known = saved->known;
    state->successor = 0;
    context->members.outside_mask = saved->outside_mask;
    return BERTH_OK;
}

static void free_queue(struct context *context) {
    if (signals_of(context)->queue)
        munmap(signals_of(context)->queue, sizeof(struct queue));
}

static void forget_pending(struct context *context) {
    struct signal_state *state = signals_of(context);
    queue_discard(state->queue, &context->members.signals_queued, UINT64_MAX);
    state->users = 0;
}

const struct resource signal_state_resource = {RESOURCE_STATE(struct signal_state),
                                               .is_contained = true,
                                               .free = free_queue,
                                               .save = save,
                                               .restore = restore,
                                               .after_fork = forget_pending};
