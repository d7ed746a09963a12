/* Each function becomes its reentrant (_r) variant, which writes to the context's buffers. Two
 * wrapping hooks serve all the names, and a row's `detail` says which function is meant. */
#include "static_results.h"

#include "base/macros.h"
#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <netdb.h>
#include <pwd.h>
#include <shadow.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* An entry of a database, and the strings that it points at. */
struct entry {
    union {
        struct passwd user;
        struct group group;
        struct spwd shadow;
        struct hostent host;
        struct netent network;
        struct protoent protocol;
        struct servent service;
    } result;
    char *strings;
    size_t size;
};

enum lookup {
    USER_BY_NAME,
    USER_BY_ID,
    GROUP_BY_NAME,
    GROUP_BY_ID,
    SHADOW_BY_NAME,
    HOST_BY_NAME,
    HOST_BY_FAMILY,
    HOST_BY_ADDRESS,
    NETWORK_BY_NAME,
    NETWORK_BY_ADDRESS,
    PROTOCOL_BY_NAME,
    PROTOCOL_BY_NUMBER,
    SERVICE_BY_NAME,
    SERVICE_BY_PORT,
    LOOKUPS
};

struct results {
    struct tm time;
    char date[128]; /* as long as libc's own, which any year fits */
    char terminal[PATH_MAX];

    struct entry entries[LOOKUPS];
};

static _Atomic(struct results *) *place_of(struct context *context) {
    return resource_use(context, &static_result_resource);
}

/* NULL without memory, and libc's own buffer then serves. */
static struct results *results_of(const struct wrapped_call *call) {
    _Atomic(struct results *) *place = place_of(call->caller->context);
    struct results *results = *place ? NULL : calloc(1, sizeof *results);
    if (results && !atomic_compare_exchange_strong(place, &(struct results *){NULL}, results))
        free(results);
    return *place;
}

static void free_results(struct context *context) {
    struct results *results = *place_of(context);
    for (size_t i = 0; results && i < LOOKUPS; i++)
        free(results->entries[i].strings);
    free(results);
}

const struct resource static_result_resource = {RESOURCE_STATE(void *), .free = free_results};

/* Calls the _r variant with the caller's arguments `a`, and gives its error number. */
static int look_up(enum lookup which, const uintptr_t *a, struct entry *entry, void *found) {
    void *result = &entry->result;
    const char *name = (const char *)a[0];
    char *strings = entry->strings;
    size_t size = entry->size;
    switch (which) {
    case USER_BY_NAME:
        return getpwnam_r(name, result, strings, size, found);
    case USER_BY_ID:
        return getpwuid_r((uid_t)a[0], result, strings, size, found);
    case GROUP_BY_NAME:
        return getgrnam_r(name, result, strings, size, found);
    case GROUP_BY_ID:
        return getgrgid_r((gid_t)a[0], result, strings, size, found);
    case SHADOW_BY_NAME:
        return getspnam_r(name, result, strings, size, found);
    case HOST_BY_NAME:
        return gethostbyname_r(name, result, strings, size, found, &h_errno);
    case HOST_BY_FAMILY:
        return gethostbyname2_r(name, (int)a[1], result, strings, size, found, &h_errno);
    case HOST_BY_ADDRESS:
        return gethostbyaddr_r(name, (socklen_t)a[1], (int)a[2], result, strings, size, found,
                               &h_errno);
    case NETWORK_BY_NAME:
        return getnetbyname_r(name, result, strings, size, found, &h_errno);
    case NETWORK_BY_ADDRESS:
        return getnetbyaddr_r((uint32_t)a[0], (int)a[1], result, strings, size, found, &h_errno);
    case PROTOCOL_BY_NAME:
        return getprotobyname_r(name, result, strings, size, found);
    case PROTOCOL_BY_NUMBER:
        return getprotobynumber_r((int)a[0], result, strings, size, found);
    case SERVICE_BY_NAME:
        return getservbyname_r(name, (const char *)a[1], result, strings, size, found);
    default:
        return getservbyport_r((int)a[0], (const char *)a[1], result, strings, size, found);
    }
}

static bool grow(struct entry *entry) {
    size_t size = entry->size ? 2 * entry->size : 1024;
    char *strings = realloc(entry->strings, size);
    if (strings) {
        entry->strings = strings;
        entry->size = size;
    }
    return strings != NULL;
}

static uintptr_t hook_look_up(const struct wrapped_call *call) {
    struct results *results = results_of(call);
    if (!results)
        return hook_wrapped(call);
    struct entry *entry = &results->entries[call->hook->detail];
    void *found = NULL;
    while ((!entry->size ||
            look_up((enum lookup)call->hook->detail, call->arguments, entry, &found) == ERANGE) &&
           grow(entry)) {
    }
    return (uintptr_t)found;
}

enum conversion {
    UNIVERSAL_TIME,
    LOCAL_TIME,
    DATE_OF_FIELDS,
    DATE_OF_TIME,
    TERMINAL
};

static char *write_date(struct results *results, const struct tm *time) {
    enum {
        LAST_YEAR = 9999 - 1900
    };
    if (time && time->tm_year >= 0 && time->tm_year <= LAST_YEAR && asctime_r(time, results->date))
        return results->date;
    return asctime(time); /* asctime_r has room only for four-digit years */
}

/* localtime and ctime read TZ at each call and localtime_r does not, hence the calls of tzset. */
static uintptr_t hook_convert(const struct wrapped_call *call) {
    struct results *results = results_of(call);
    void *first = (void *)call->arguments[0];
    if (!results)
        return hook_wrapped(call);
    switch ((enum conversion)call->hook->detail) {
    case UNIVERSAL_TIME:
        return (uintptr_t)gmtime_r(first, &results->time);
    case LOCAL_TIME:
        tzset();
        return (uintptr_t)localtime_r(first, &results->time);
    case DATE_OF_FIELDS:
        return (uintptr_t)write_date(results, first);
    case DATE_OF_TIME:
        tzset();
        return (uintptr_t)write_date(results, localtime_r(first, &results->time));
    default:
        return ttyname_r((int)call->arguments[0], results->terminal, sizeof results->terminal)
                   ? 0
                   : (uintptr_t)results->terminal;
    }
}

/* An executable has been handed the process, and with it libc's own buffers. */
#define OWN_RESULT(symbol, handler, which)                                                         \
    WRAPPING(symbol, handler, .detail = (which),                                                   \
             .flags = HOOK_YIELDS_TO_PRELOAD | HOOK_NOT_IN_EXECUTABLES)
#define LOOKUP(symbol, which) OWN_RESULT(symbol, hook_look_up, which)
#define CONVERSION(symbol, which) OWN_RESULT(symbol, hook_convert, which)

void static_result_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        CONVERSION("gmtime", UNIVERSAL_TIME),
        CONVERSION("localtime", LOCAL_TIME),
        CONVERSION("asctime", DATE_OF_FIELDS),
        CONVERSION("ctime", DATE_OF_TIME),
        CONVERSION("ttyname", TERMINAL),
        LOOKUP("getpwnam", USER_BY_NAME),
        LOOKUP("getpwuid", USER_BY_ID),
        LOOKUP("getgrnam", GROUP_BY_NAME),
        LOOKUP("getgrgid", GROUP_BY_ID),
        LOOKUP("getspnam", SHADOW_BY_NAME),
        LOOKUP("gethostbyname", HOST_BY_NAME),
        LOOKUP("gethostbyname2", HOST_BY_FAMILY),
        LOOKUP("gethostbyaddr", HOST_BY_ADDRESS),
        LOOKUP("getnetbyname", NETWORK_BY_NAME),
        LOOKUP("getnetbyaddr", NETWORK_BY_ADDRESS),
        LOOKUP("getprotobyname", PROTOCOL_BY_NAME),
        LOOKUP("getprotobynumber", PROTOCOL_BY_NUMBER),
        LOOKUP("getservbyname", SERVICE_BY_NAME),
        LOOKUP("getservbyport", SERVICE_BY_PORT),
    };
    hooks_add(table, rows, COUNT(rows));
}
