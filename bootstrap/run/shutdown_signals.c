/* The handler sets the shutdown flag, and wakes a relay thread that calls the subscribers. A second
 * signal ends the process. Signal actions belong to the process, so only one run at a time
 * listens. */
#include "shutdown_signals.h"

#include "base/lock.h"
#include "base/process.h"
#include "context/context.h"
#include "context/resource.h"
#include "services/registry.h"
#include "services/services.h"
#include "services/shutdown.h"
#include "signals/layer_actions.h"
#include "signals/state.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static const int numbers[] = {SIGINT, SIGTERM};

static struct context *listener; /* the context of the run that listens */
static _Atomic(struct services *) target;
static atomic_uint handlers_running;
static struct sigaction before[COUNT(numbers)];

/* Subscribers cannot be called from a signal handler, so the relay thread calls them. It exists
 * only if there are any. */
static bool has_relay;
static pthread_t relay;
static sem_t relay_wake;

/* The state is the signal's number, which the host may still ask for after the unload. */
const struct resource shutdown_signal_resource = {RESOURCE_STATE(atomic_int)};

int shutdown_signal_of(const struct context *context) {
    return *(atomic_int *)resource_state(context, &shutdown_signal_resource);
}

static void on_signal(int number) {
    int saved = errno;
    handlers_running++;
    struct services *services = getpid() == recorded_process() ? target : NULL;
    if (services &&
        atomic_exchange((atomic_int *)resource_use(services->context, &shutdown_signal_resource),
                        number) == 0) {
        shutdown_flag(services);
        sem_post(&relay_wake);
    } else {
        signal(number, SIG_DFL);
        raise(number);
    }
    handlers_running--;
    errno = saved;
}

static void *relay_request(void *argument) {
    struct services *services = argument;
    while (sem_wait(&relay_wake) != 0) {
    }
    if (shutdown_signal_of(services->context))
        announce_own_shutdown(services);
    return NULL;
}

static void start_relay_locked(struct services *services) {
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    has_relay = pthread_create(&relay, &attributes, relay_request, services) == 0;
    pthread_attr_destroy(&attributes);
}

static bool is_handled_by(struct context *context, int number) {
    return context->containment ? signal_action(context, number)->handler != SIG_DFL
                                : signal_is_set_by(context, number);
}

/* The handler has no SA_RESTART, so that a waiting program wakes and can look at the request. A
 * signal that the process was started ignoring, or that the program handles itself, stays as it
 * is. */
static void install_locked(struct services *services) {
    sem_init(&relay_wake, 0, 0);
    target = services;
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (sigaction(numbers[i], NULL, &before[i]) == 0 && before[i].sa_handler != SIG_IGN &&
            !is_handled_by(services->context, numbers[i]))
            sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
}

static void update(struct services *services) {
    lock();
    if (listener == services->context && services->shutdown_taken) {
        if (!target)
            install_locked(services);
        if (!has_relay && services->stopping.subscribers.count)
            start_relay_locked(services);
    }
    unlock();
}

bool shutdown_signals_begin(struct context *context) {
    struct services *services = services_of(context);
    if (!services)
        return false;
    lock();
    listener = listener ? listener : context;
    unlock();
    services->on_shutdown_use = update;
    update(services);
    return true;
}

static void uninstall(void) {
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction now;
        if (sigaction(numbers[i], NULL, &now) == 0 && now.sa_handler == on_signal)
            sigaction(numbers[i], &before[i], NULL);
    }
    target = NULL;
    while (handlers_running)
        sched_yield();
    sem_post(&relay_wake);
}

void shutdown_signals_end(struct context *context) {
    lock();
    bool listened = listener == context;
    bool joins = listened && has_relay;
    if (listened && target)
        uninstall();
    if (listened) {
        listener = NULL;
        has_relay = false;
    }
    pthread_t thread = relay;
    unlock();
    if (joins)
        pthread_join(thread, NULL);
}
