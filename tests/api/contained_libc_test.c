/* However a contained context ends, the libraries that it shares with the host go on working. */
#include "contained.h"

#include <dlfcn.h>
#include <grp.h>
#include <libintl.h>
#include <locale.h>
#include <netdb.h>
#include <pwd.h>
#include <semaphore.h>
#include <stdlib.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>
#include <utmp.h>

#define LOCKING fixture("contained/locking.so")

static void *take_more_locks(void *unused) {
    localtime(&(time_t){0});
    getpwnam("root");
    getpwuid(0);
    getgrnam("root");
    endpwent();
    getprotobyname("tcp");
    getservbyname("ftp", NULL);
    endutent();
    textdomain("messages");
    setlocale(LC_ALL, "C");
    setlogmask(0);
    dlclose(dlopen("libm.so.6", RTLD_NOW));
    return unused;
}

static void on_small_stack(void *(*function)(void *), void *argument) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    assert_int_equal(pthread_create(&thread, &attributes, function, argument), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

struct caller {
    berth_context *context;
    const char *function;
    berth_status status;
};

static void *make_call(void *argument) {
    struct caller *caller = argument;
    caller->status = try_call(caller->context, caller->function, NULL, NULL);
    return NULL;
}

static void survive(const char *function) {
    struct caller caller = {contained_with(LOCKING, 0), function};
    alarm(60);
    on_small_stack(make_call, &caller);
    if (caller.status != BERTH_CRASHED)
        fail_msg("%s has not crashed", function);
    unload_and_close(caller.context);
    on_small_stack(take_more_locks, NULL);
    assert_host_works();
}

TEST(a_bad_pointer_leaves_none_of_libcs_locks_locked) {
    static const char *const functions[] = {
        "bad_user",        "bad_group",           "bad_buffer",
        "bad_protocol",    "bad_service",         "bad_logins",
        "bad_domain",      "bad_folder",          "bad_message",
        "bad_log_entry",   "bad_local_time",      "bad_universal_time",
        "bad_time_buffer", "bad_zone_name",       "bad_handle",
        "bad_version",     "bad_close",           "bad_place",
        "bad_thread",      "frees_what_is_libcs", NULL};
    for (const char *const *function = functions; *function; function++)
        survive(*function);
}

TEST(nor_does_a_stack_overflow) {
    survive("overflows_in_time");
    survive("overflows_in_zone");
    survive("overflows_in_users");
    survive("overflows_in_lookup");
}

TEST(a_crash_in_a_change_of_the_environment_leaves_no_thread_waiting) {
    for (int i = 0; i < 50; i++)
        survive("bad_value");
}

TEST(what_is_no_handle_does_not_reach_the_dynamic_linker) {
    berth_context *context = contained_with(LOCKING, 0);
    assert_true(call_with(context, "refuses_what_is_no_handle", NULL));
    unload_and_close(context);
}

TEST(formatting_by_a_locale_uses_its_own_time_zone) {
    berth_context *context = contained_with(LOCKING, 0);
    assert_int_equal(call_with(context, "seconds_in_own_zone", NULL), (24 - 7) * 3600);
    unload_and_close(context);
}

TEST(unwind_tables_that_it_has_registered_go_with_it) {
    berth_context *context = contained_with(LOCKING, 0);
    call_with(context, "registers_tables", NULL);
    assert_non_null(_Unwind_FindEnclosingFunction((void *)4097));
    unload_and_close(context);
    assert_null(_Unwind_FindEnclosingFunction((void *)4097));
}

static sem_t has_begun;

static int say_it_has_begun(void) {
    return sem_post(&has_begun);
}

TEST(a_thread_can_be_stopped_while_it_unwinds) {
    callback = say_it_has_begun;
    sem_init(&has_begun, 0, 0);
    alarm(60);
    for (int i = 0; i < repeats(100); i++) {
        pthread_t thread;
        struct caller caller = {contained_with(LOCKING, 0), "unwinds_for_ever"};
        assert_int_equal(pthread_create(&thread, NULL, make_call, &caller), 0);
        sem_wait(&has_begun);
        usleep(200);
        berth_context_terminate(caller.context, 0);
        pthread_join(thread, NULL);
        assert_status(caller.status, BERTH_CLOSED);
        unload_and_close(caller.context);
    }
    alarm(0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(a_bad_pointer_leaves_none_of_libcs_locks_locked),
        PROBED_TEST(nor_does_a_stack_overflow),
        PROBED_TEST(a_crash_in_a_change_of_the_environment_leaves_no_thread_waiting),
        PROBED_TEST(what_is_no_handle_does_not_reach_the_dynamic_linker),
        PROBED_TEST(formatting_by_a_locale_uses_its_own_time_zone),
        PROBED_TEST(unwind_tables_that_it_has_registered_go_with_it),
        PROBED_TEST(a_thread_can_be_stopped_while_it_unwinds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
