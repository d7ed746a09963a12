#include "time_zone.h"

#include "base/macros.h"
#include "image/hook.h"

#include <stdatomic.h>
#include <time.h>

static atomic_bool zone_is_read;

void time_zone_forget(void) {
    zone_is_read = false;
}

static void hook_tzset(void) {
    tzset();
    zone_is_read = true;
}

/* These read TZ only if nothing in the process has, which `date -u` relies on. */
static struct tm *hook_localtime_r(const time_t *time, struct tm *result) {
    if (!zone_is_read)
        hook_tzset();
    return localtime_r(time, result);
}

static char *hook_ctime_r(const time_t *time, char *result) {
    if (!zone_is_read)
        hook_tzset();
    return ctime_r(time, result);
}

void time_zone_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        IN_EXECUTABLES("tzset", hook_tzset),
        IN_EXECUTABLES("localtime_r", hook_localtime_r),
        IN_EXECUTABLES("ctime_r", hook_ctime_r),
    };
    hooks_add(table, rows, COUNT(rows));
}
