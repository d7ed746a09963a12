/* The runtime, the assertions and the helpers that are linked into each cmocka program. */
#include "support.h"

#include <dirent.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

berth_runtime *runtime;

int open_runtime(void **state) {
    (void)state;
    return (int)berth_runtime_open(NULL, &runtime);
}

int close_runtime(void **state) {
    (void)state;
    berth_runtime_close(runtime);
    runtime = NULL;
    return 0;
}

/* cmocka's TAP output keeps the text of a failed assertion, but not that of fail_msg. */
static void fail_with(const char *message, const char *file, int line) {
    _assert_true(0, message, file, line);
}

void check_status(berth_status actual, berth_status expected, const char *file, int line) {
    if (actual == expected)
        return;
    char message[2000];
    snprintf(message, sizeof message, "status %d, expected %d; last error: %s", actual, expected,
             berth_error());
    fail_with(message, file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line) {
    if (text && strstr(text, part))
        return;
    char message[2000];
    snprintf(message, sizeof message, "expected \"%s\" in: %s", part, text ? text : "NULL");
    fail_with(message, file, line);
}

static char program[PATH_MAX];
static const char *tests_folder;

__attribute__((constructor)) static void find_tests_folder(void) {
    if (!realpath("/proc/self/exe", program))
        abort();
    tests_folder = dirname(dirname(program));
}

const char *fixture(const char *name) {
    static _Thread_local char paths[8][PATH_MAX];
    static _Thread_local unsigned next;
    char *path = paths[next++ % 8];
    snprintf(path, PATH_MAX, "%s/fixtures/%s", tests_folder, name);
    return path;
}

berth_context *context_with(const char *fixture_name) {
    berth_context *context = NULL;
    assert_ok(berth_context_open(runtime, NULL, &context));
    assert_ok(berth_context_load(context, fixture(fixture_name)));
    return context;
}

void *address_of(berth_context *context, const char *symbol) {
    berth_handle handle = 0;
    assert_ok(berth_context_symbol(context, NULL, symbol, &handle));
    void *address = berth_handle_enter(handle);
    berth_handle_leave(handle);
    berth_handle_close(handle);
    assert_non_null(address);
    return address;
}

static int call_function(void *function, void *user) {
    (void)user;
    return ((int (*)(void))function)();
}

int call(berth_context *context, const char *function) {
    berth_handle handle = 0;
    int result = 0;
    assert_ok(berth_context_symbol(context, NULL, function, &handle));
    berth_status status = berth_handle_call(handle, call_function, NULL, &result);
    berth_handle_close(handle);
    assert_ok(status);
    return result;
}

void unload_and_close(berth_context *context) {
    /* A thread that has been joined may take a moment more to end. */
    assert_ok(berth_context_unload(context, 30000));
    assert_int_equal(berth_context_state(context), BERTH_STATE_GONE);
    berth_context_close(context);
}

int count_mappings(const char *part) {
    FILE *maps = fopen("/proc/self/maps", "re");
    assert_non_null(maps);
    int count = 0;
    for (char line[PATH_MAX + 128]; fgets(line, sizeof line, maps);)
        count += strstr(line, part) != NULL;
    fclose(maps);
    return count;
}

int count_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    assert_non_null(folder);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count - 1; /* not the folder's own */
}

bool is_processor(const char *name) {
    struct utsname system;
    return uname(&system) == 0 && strcmp(system.machine, name) == 0;
}

int repeats(int natively) {
    static int divisor; /* some tests clear the environment */
    divisor = divisor ? divisor : getenv("BERTH_EMULATED") ? 20 : 1;
    return (natively + divisor - 1) / divisor;
}

/* ONLY='a_timeout*' runs the tests whose names match. */
__attribute__((constructor)) static void choose_tests(void) {
    cmocka_set_test_filter(getenv("ONLY"));
}
