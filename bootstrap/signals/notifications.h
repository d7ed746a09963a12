/* Makes SIGEV_THREAD notifications safe across an unload. libc runs those on threads of its own,
 * which would otherwise call into a context that has gone. */
#ifndef BERTH_SIGNALS_NOTIFICATIONS_H
#define BERTH_SIGNALS_NOTIFICATIONS_H

#include "context/resource.h"
#include "image/module.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

extern const struct resource notification_resource;

/* Rewrites a SIGEV_THREAD event so that its thread holds the context, and so that it
 * calls nothing after the notification is withdrawn. Gives the notification's token, 0 for other
 * events, or -1 if memory ran out. */
int64_t notification_wrap(const struct module *caller, struct sigevent *event, bool once);
void notification_withdraw(int64_t token);
/* False once it is withdrawn, or has been delivered if it was for once. */
bool notification_is_pending(int64_t token);

#endif
