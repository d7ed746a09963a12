/* The shutdown and unload services. Each is a flag with a list of subscribers (struct
 * announcement). Setting the shutdown's flag is a step of its own, since a signal handler may do
 * that but may not call the subscribers. */
#include "shutdown.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "berth_app.h"
#include "context/exit.h"
#include "context/frame.h"
#include "services.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

struct subscriber {
    void (*notify)(void *user);
    void *user;
};

bool announce(struct services *services, struct announcement *announcement) {
    lock();
    announcement->made = true;
    struct list due = announcement->subscribers;
    announcement->subscribers = (struct list){0};
    if (due.count) {
        announcement->under_way = true;
        announcement->announcer = pthread_self();
    }
    unlock();
    bool returned = true;
    for (size_t i = 0; i < due.count; i++) {
        const struct subscriber *subscriber = due.items[i];
        returned &= guarded(services->context, subscriber->notify, subscriber->user);
    }
    lock();
    announcement->under_way &= !due.count;
    lock_notify();
    unlock();
    list_free_with_items(&due);
    return returned;
}

void announce_own_shutdown(struct services *services) {
    if (!announce(services, &services->stopping))
        context_exit(services->context, last_ending());
}

/* The program may have seen the flag and ended before the thread that tells the subscribers has
 * come to do so. So this tells them itself, or waits until that thread has finished. */
void shutdown_conclude(struct services *services) {
    struct announcement *stopping = &services->stopping;
    if (stopping->made)
        announce(services, stopping);
    lock();
    list_free_with_items(&stopping->subscribers);
    while (stopping->under_way && !pthread_equal(stopping->announcer, pthread_self()))
        lock_wait();
    unlock();
}

/* A subscriber that comes after the announcement is called at once. */
static berth_status subscribe(struct announcement *announcement, void (*notify)(void *),
                              void *user) {
    if (!notify)
        return fail(BERTH_INVALID, "a subscription needs a function");
    struct subscriber *subscriber = malloc(sizeof *subscriber);
    if (!subscriber)
        return fail_memory();
    *subscriber = (struct subscriber){notify, user};
    lock();
    bool late = announcement->made;
    bool added = !late && list_push(&announcement->subscribers, subscriber);
    unlock();
    if (!added)
        free(subscriber);
    if (late)
        notify(user);
    return late || added ? BERTH_OK : fail_memory();
}

void shutdown_flag(struct services *services) {
    services->stopping.made = true;
    if (services->descriptor >= 0)
        eventfd_write(services->descriptor, 1);
}

static void request(const berth_shutdown_service *self) {
    struct services *services = SERVICES_OF(self, shutdown);
    shutdown_flag(services);
    announce_own_shutdown(services);
}

static int requested(const berth_shutdown_service *self) {
    return SERVICES_OF(self, shutdown)->stopping.made;
}

static int descriptor(const berth_shutdown_service *self) {
    struct services *services = SERVICES_OF(self, shutdown);
    lock();
    if (services->descriptor < 0)
        services->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    unlock();
    /* A request that came before the eventfd existed has not been written to it. */
    if (services->stopping.made)
        shutdown_flag(services);
    return services->descriptor;
}

void shutdown_note_use(struct services *services) {
    /* shutdown_signals_begin takes these two in the other order, so one side sees the other. */
    services->shutdown_taken = true;
    void (*tell)(struct services *) = services->on_shutdown_use;
    if (tell)
        tell(services);
}

static berth_status subscribe_to_shutdown(const berth_shutdown_service *self,
                                          void (*notify)(void *), void *user) {
    struct services *services = SERVICES_OF(self, shutdown);
    berth_status status = subscribe(&services->stopping, notify, user);
    shutdown_note_use(services);
    return status;
}

const berth_shutdown_service shutdown_service = {sizeof(berth_shutdown_service), request, requested,
                                                 descriptor, subscribe_to_shutdown};

static int unload_requested(const berth_unload_service *self) {
    return SERVICES_OF(self, unload)->unloading.made;
}

static berth_status subscribe_to_unload(const berth_unload_service *self, void (*notify)(void *),
                                        void *user) {
    return subscribe(&SERVICES_OF(self, unload)->unloading, notify, user);
}

const berth_unload_service unload_service = {sizeof(berth_unload_service), unload_requested,
                                             subscribe_to_unload};
