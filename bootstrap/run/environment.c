/* The process has one environment, but runs may overlap and end in any order, also those of
 * different runtimes. So each override records the value beneath it. One that ends beneath a later
 * override hands that value on to it. */
#include "environment.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/text.h"
#include "config.h"
#include "context/runtime.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* A variable that a runtime has set. glibc never frees the strings of the environment, so the
 * value beneath needs no copy. */
struct override {
    const berth_runtime *runtime;
    const char *name;
    const char *beneath;
};

static struct list overrides; /* oldest first */

static struct override *first_from(size_t index, const char *name) {
    for (; index < overrides.count; index++)
        if (strcmp(((struct override *)overrides.items[index])->name, name) == 0)
            return overrides.items[index];
    return NULL;
}

static void restore_locked(const berth_runtime *runtime) {
    for (size_t i = overrides.count; i--;) {
        struct override *each = overrides.items[i];
        if (each->runtime != runtime)
            continue;
        struct override *above = first_from(i + 1, each->name);
        if (above)
            above->beneath = each->beneath;
        else if (each->beneath)
            setenv(each->name, each->beneath, 1);
        else
            unsetenv(each->name);
        list_remove(&overrides, each);
        free(each);
    }
    if (!overrides.count)
        list_free(&overrides);
}

static bool override_locked(const berth_runtime *runtime, const struct setting *setting) {
    struct override *override = malloc(sizeof *override);
    if (override)
        *override = (struct override){runtime, setting->key, getenv(setting->key)};
    return list_push_owned(&overrides, override) && setenv(setting->key, setting->value, 1) == 0;
}

static bool apply_locked(const berth_runtime *runtime) {
    for (size_t i = 0; i < runtime->config.count; i++) {
        const struct setting *setting = runtime->config.settings[i];
        if (strcmp(setting->section, "environment") == 0 && !override_locked(runtime, setting)) {
            restore_locked(runtime);
            return false;
        }
    }
    return true;
}

berth_status environment_begin(berth_runtime *runtime) {
    lock();
    bool applied = runtime->environment_use || apply_locked(runtime);
    runtime->environment_use += applied;
    unlock();
    return applied ? BERTH_OK : fail_memory();
}

void environment_end(berth_runtime *runtime) {
    lock();
    if (--runtime->environment_use == 0)
        restore_locked(runtime);
    unlock();
}

const char *environment_original(const char *name) {
    lock();
    const struct override *first = getauxval(AT_SECURE) ? NULL : first_from(0, name);
    const char *value = first ? first->beneath : secure_getenv(name);
    unlock();
    return value;
}

static unsigned named_runs;
static char *host_name;
static char *host_short_name;

/* err(), error() and assert() print the program's name. */
void program_name_begin(const char *name) {
    char *kept = (char *)text_intern(name);
    lock();
    if (named_runs++ == 0) {
        host_name = program_invocation_name;
        host_short_name = program_invocation_short_name;
    }
    if (kept) {
        program_invocation_name = kept;
        program_invocation_short_name = basename(kept);
    }
    unlock();
}

void program_name_end(void) {
    lock();
    if (--named_runs == 0) {
        program_invocation_name = host_name;
        program_invocation_short_name = host_short_name;
    }
    unlock();
}
