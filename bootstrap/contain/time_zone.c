/* libc has one time zone, which it takes from `environ`. Where the context's TZ differs from the
 * host's, libc is given the host's variables with that TZ for the length of one call. */
#include "time_zone.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/text.h"
#include "environment.h"
#include "hooks/common/own_path.h"
#include "image/hook.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

/* A thread of the host's may still be reading the array, so none is ever freed. */
static char **with_zone(const char *zone) {
    static struct list variables;
    size_t count = 0;
    while (environ && environ[count])
        count++;
    if (count + 2 > variables.capacity) {
        variables = (struct list){0};
        if (!list_reserve(&variables, 2 * count + 2))
            return NULL;
    }
    variables.count = 0;
    for (size_t i = 0; i < count; i++)
        if (!starts_with(environ[i], "TZ="))
            list_push(&variables, environ[i]);
    const char *entry = zone ? text_intern(zone - strlen("TZ=")) : NULL;
    list_push(&variables, (void *)entry);
    list_push(&variables, NULL);
    return zone && !entry ? NULL : (char **)variables.items;
}

static uintptr_t call_in_zone(const struct wrapped_call *call, const char *zone) {
    forks_hold_off();
    pthread_mutex_lock(&one_at_a_time);
    char **hosts = environ;
    char **own = with_zone(zone);
    environ = own ? own : hosts;
    tzset();
    uintptr_t result = hook_wrapped(call);
    int error = errno;
    environ = hosts;
    tzset();
    errno = error;
    pthread_mutex_unlock(&one_at_a_time);
    forks_allow();
    return result;
}

/* `detail` has a bit for each argument that is a pointer. A bad one is to fault here, and not while
 * libc has the time zone locked. */
static uintptr_t hook_local_time(const struct wrapped_call *call) {
    for (size_t i = 0; i < COUNT(call->arguments); i++)
        if (call->hook->detail >> i & 1)
            (void)*(volatile const char *)call->arguments[i];
    const char *own = environment_value(environment_of(call->caller->context), "TZ");
    const char *hosts = environment_value(environ, "TZ");
    bool is_same = own && hosts ? strcmp(own, hosts) == 0 : own == hosts;
    return is_same ? hook_wrapped(call) : call_in_zone(call, own);
}

#define LOCAL(symbol, pointers)                                                                    \
    WRAPPING(symbol, hook_local_time, .detail = (pointers), .traits = TRAIT_USES_ENVIRONMENT,      \
             .flags = HOOK_NOT_IN_EXECUTABLES)

const struct hook own_time_zone_hooks[] = {
    LOCAL("localtime", 1), LOCAL("localtime_r", 3), LOCAL("mktime", 1),   LOCAL("timelocal", 1),
    LOCAL("ctime", 1),     LOCAL("ctime_r", 3),     LOCAL("strftime", 4), {0},
};
