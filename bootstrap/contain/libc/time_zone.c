/* libc has one time zone, which it takes from `environ`. Where the context's TZ differs from the
 * host's, libc is given the host's variables with that TZ for the length of one call. */
#include "time_zone.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/text.h"
#include "context/context.h"
#include "environment.h"
#include "glibc/abandoning.h"
#include "hooks/common/own_path.h"
#include "image/hook.h"
#include "libc_results.h"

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

struct zoned_call {
    const struct wrapped_call *call;
    const char *zone;
    uintptr_t result;
};

static berth_status call_with_zone_set(void *argument) {
    struct zoned_call *zoned = argument;
    forks_hold_off();
    pthread_mutex_lock(&one_at_a_time);
    char **hosts = environ;
    char **own = with_zone(zoned->zone);
    environ = own ? own : hosts;
    tzset();
    zoned->result = hook_wrapped(zoned->call);
    int error = errno;
    environ = hosts;
    tzset();
    errno = error;
    pthread_mutex_unlock(&one_at_a_time);
    forks_allow();
    return BERTH_OK;
}

static uintptr_t call_in_zone(const struct wrapped_call *call, const char *zone) {
    struct zoned_call zoned = {call, zone};
    run_to_the_end(call_with_zone_set, &zoned);
    return zoned.result;
}

static bool has_hosts_zone(struct context *context, const char **own) {
    if (context->modules.executable)
        return true;
    const char *hosts = environment_value(environ, "TZ");
    *own = environment_value(environment_of(context), "TZ");
    return *own && hosts ? strcmp(*own, hosts) == 0 : *own == hosts;
}

static uintptr_t hook_local_time(const struct wrapped_call *call) {
    const char *zone = NULL;
    probe_arguments(call);
    return has_hosts_zone(call->caller->context, &zone) ? call_to_the_end(call)
                                                        : call_in_zone(call, zone);
}

/* The format decides which pointers are followed, so a call in the host's zone is the probe. */
static uintptr_t hook_format_time(const struct wrapped_call *call) {
    const char *zone = NULL;
    uintptr_t length = call_to_the_end(call);
    return has_hosts_zone(call->caller->context, &zone) ? length : call_in_zone(call, zone);
}

#define LOCAL(symbol, uses)                                                                        \
    WRAPPING(symbol, hook_local_time, .detail = (uses), .traits = TRAIT_USES_ENVIRONMENT)
#define FORMATTING(symbol) WRAPPING(symbol, hook_format_time, .traits = TRAIT_USES_ENVIRONMENT)

void own_time_zone_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        LOCAL("localtime", READS(0)), LOCAL("localtime_r", READS(0) | WRITES(1)),
        LOCAL("mktime", WRITES(0)),   LOCAL("timelocal", WRITES(0)),
        LOCAL("ctime", READS(0)),     LOCAL("ctime_r", READS(0) | WRITES(1)),
        FORMATTING("strftime"),       FORMATTING("strftime_l"),
        FORMATTING("__strftime_l"),   FORMATTING("wcsftime"),
        FORMATTING("wcsftime_l"),     FORMATTING("__wcsftime_l"),
    };
    hooks_add(table, rows, COUNT(rows));
}
