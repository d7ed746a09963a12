/* Guarded function pointers, into ordinary and contained contexts. */
#include "../fixtures/functions/signatures.h"
#include "contained.h"

#include <ctype.h>
#include <errno.h>
#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SIGNATURES "functions/signatures.so"
#define MILLISECONDS(count) ((uint64_t)(count)*1000000)

static berth_context *context;
static berth_handle handles[16];
static size_t handle_count;
static berth_function_options options;

static berth_function pointer_to(const char *symbol) {
    berth_function function = NULL;
    assert_ok(berth_context_symbol(context, NULL, symbol, &handles[handle_count]));
    assert_ok(berth_handle_function(handles[handle_count++], &options, &function));
    return function;
}

#define GUARDED(symbol) ((__typeof__(&(symbol)))pointer_to(#symbol))

static void close_handles(void) {
    while (handle_count)
        berth_handle_close(handles[--handle_count]);
}

static void begin(bool is_contained, uint32_t flags) {
    context = is_contained ? contained_with(fixture(SIGNATURES), 0) : context_with(SIGNATURES);
    options = (berth_function_options){sizeof options, flags};
}

static void end(void) {
    close_handles();
    unload_and_close(context);
}

static void assert_ended(berth_status status, int code) {
    int actual = 0;
    assert_status(berth_function_status(&actual), status);
    assert_int_equal(actual, code);
}

#define IN_BOTH_KINDS() for (int kind = 0; kind < 2 && (begin(kind, 0), true); kind++, end())

TEST(every_kind_of_argument_and_result_passes) {
    static struct large large = {{[0] = 1, [1999] = 2}};
    IN_BOTH_KINDS () {
        assert_true(GUARDED(many)(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18) ==
                    2109);
        assert_true(GUARDED(extended)(1 + 0x1p-60L, 2) == 2 + 0x1p-59L);
        struct pair pair = GUARDED(swap)((struct pair){3, 4});
        assert_true(pair.whole == 4 && pair.fraction == 3);
        struct large reversed = GUARDED(reverse)(large);
        assert_true(reversed.values[0] == 2 && reversed.values[1999] == 1);
        assert_true(GUARDED(sum)(10, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10.) == 55);
        int (*exchange)(int) = GUARDED(swap_errno);
        errno = EDOM;
        assert_int_equal(exchange(ERANGE), EDOM);
        assert_int_equal(errno, ERANGE);
        assert_ended(BERTH_OK, 0);
    }
}

static void *call_many(void *function) {
    return (void *)(intptr_t)(*(__typeof__(&many) *)function)(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12,
                                                              13, 14, 15, 16, 17, 18);
}

static void *on_thread(void *(*work)(void *), void *argument) {
    pthread_t thread;
    void *result = NULL;
    assert_int_equal(pthread_create(&thread, NULL, work, argument), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    return result;
}

TEST(they_pass_in_a_threads_first_call_too) {
    IN_BOTH_KINDS ()
        assert_int_equal((intptr_t)on_thread(call_many, &(__typeof__(&many)){GUARDED(many)}), 2109);
}

TEST(exit_comes_back_with_the_signal_mask_as_it_was) {
    sigset_t mask;
    IN_BOTH_KINDS () {
        assert_int_equal(GUARDED(quit)(3), 0);
        assert_ended(BERTH_EXITED, 3);
        assert_error("exit(3)");
        assert_int_equal(GUARDED(quit_in_handler)(4), 0);
        assert_ended(BERTH_EXITED, 4);
        pthread_sigmask(SIG_BLOCK, NULL, &mask);
        assert_false(sigismember(&mask, SIGUSR1));
        assert_int_equal(GUARDED(add)(1, 2), 3);
        assert_ended(BERTH_OK, 0);
    }
}

static int (*outer)(int (*)(int), int);
static int (*innermost)(int);

static int go_deeper(int depth) {
    return depth ? outer(go_deeper, depth - 1) : innermost(7);
}

TEST(calls_nest_and_exit_ends_the_innermost) {
    IN_BOTH_KINDS () {
        outer = GUARDED(relay);
        innermost = GUARDED(quit);
        assert_int_equal(go_deeper(50), 50);
        assert_ended(BERTH_OK, 0);
    }
}

static void *call_plainly(void *function) {
    return (void *)(intptr_t)(*(int (**)(void))function)();
}

TEST(a_thread_that_ends_inside_leaves_the_handle) {
    IN_BOTH_KINDS ()
        assert_ptr_equal(on_thread(call_plainly, &(int (*)(void)){GUARDED(end_thread)}),
                         address_of(context, "counter"));
}

TEST(a_crash_is_reported_with_its_frames_until_a_reset) {
    berth_handle handle = 0;
    begin(true, 0);
    int (*next)(void) = GUARDED(count);
    assert_int_equal(next(), 1);
    assert_int_equal(GUARDED(crash)(), 0);
    assert_ended(BERTH_CRASHED, 128 + SIGSEGV);
    assert_error("\n  crash in ");
    assert_null(strstr(berth_error(), "functions_test"));
    assert_int_equal(next(), 0);
    assert_ended(BERTH_CRASHED, 128 + SIGSEGV);
    close_handles();
    assert_ok(berth_context_reset(context));
    assert_ok(berth_context_symbol(context, NULL, "count", &handle));
    berth_function_set_handle((berth_function)next, handle);
    assert_int_equal(next(), 1);
    berth_handle_close(handle);
    GUARDED(overflow)(0);
    assert_error("stack overflow");
    end();
    assert_host_works();
}

static void crash_through_a_pointer(void) {
    GUARDED(crash)();
    assert_ended(BERTH_CRASHED, 128 + SIGSEGV);
}

static void crash_through_a_handle(void) {
    assert_status(try_call(context, "crash", NULL, NULL), BERTH_CRASHED);
}

/* The kernel gives a signal's handler the default mode, and a jump out of it would keep that. */
TEST(a_crash_leaves_the_callers_rounding_mode_as_it_was) {
    void (*const ways[])(void) = {crash_through_a_pointer, crash_through_a_handle};
    const int modes[] = {FE_UPWARD, FE_DOWNWARD};
    for (size_t i = 0; i < 4; i++) {
        volatile double one = 1;
        begin(true, 0);
        fesetround(modes[i % 2]);
        ways[i / 2]();
        volatile bool rounds_up = one + 0x1p-60 > one;
        volatile bool rounds_down = one - 0x1p-60 < one;
        int mode = fegetround();
        fesetround(FE_TONEAREST);
        assert_int_equal(mode, modes[i % 2]);
        assert_true(mode == FE_UPWARD ? rounds_up : rounds_down);
        end();
    }
}

TEST(an_exception_does_not_leave_the_call) {
    context = contained_with(fixture("contained/thrower.so"), 0);
    options = (berth_function_options){sizeof options};
    assert_int_equal(((int (*)(void *))pointer_to("builds_a_map"))(NULL), 10000);
    ((int (*)(void *))pointer_to("throws"))(NULL);
    assert_ended(BERTH_CRASHED, 128 + SIGABRT);
    end();
}

TEST(the_threads_locale_is_the_contexts_only_during_the_call) {
    locale_t own = newlocale(LC_ALL_MASK, "C.UTF-8", NULL);
    const unsigned short *table = *__ctype_b_loc();
    begin(true, 0);
    size_t (*longest)(void) = (size_t(*)(void))pointer_to("longest_character");
    assert_int_equal(longest(), 1);
    assert_ptr_equal(uselocale(own), LC_GLOBAL_LOCALE);
    assert_int_equal(longest(), 1);
    assert_true(MB_CUR_MAX > 1 && *__ctype_b_loc() != table);
    assert_ptr_equal(uselocale(LC_GLOBAL_LOCALE), own);
    freelocale(own);
    end();
}

TEST(a_call_is_refused_once_the_context_has_gone) {
    begin(false, 0);
    double (*function)(int, ...) = GUARDED(sum);
    end();
    assert_true(function(1, 5.) == 0);
    assert_ended(BERTH_CLOSED, 0);
    berth_function_free((berth_function)function);
    assert_true(function(1, 5.) == 0);
}

TEST(freed_pointers_serve_again) {
    berth_function function = NULL;
    begin(false, 0);
    pointer_to("add");
    int mappings = count_mappings("");
    for (int i = 0; i < repeats(5000); i++) {
        assert_ok(berth_handle_function(handles[0], NULL, &function));
        assert_int_equal(((int (*)(int, int))function)(i, 1), i + 1);
        berth_function_free(function);
    }
    assert_int_equal(count_mappings(""), mappings);
    end();
}

TEST(what_is_no_function_is_refused) {
    berth_function function = NULL;
    begin(false, 0);
    assert_ok(berth_context_symbol(context, NULL, "counter", &handles[handle_count++]));
    assert_ok(berth_context_symbol(context, NULL, "own_counter", &handles[handle_count++]));
    assert_status(berth_handle_function(handles[0], NULL, &function), BERTH_INVALID);
    assert_status(berth_handle_function(handles[1], NULL, &function), BERTH_INVALID);
    assert_status(berth_handle_function(0, NULL, &function), BERTH_CLOSED);
    options.flags = 1 << 9;
    assert_status(berth_handle_function(handles[0], &options, &function), BERTH_INVALID);
    assert_error("unknown flags");
    end();
}

TEST(a_timeout_ends_a_call_that_spins_or_sleeps_and_no_other) {
    begin(true, 0);
    assert_ok(berth_context_checkpoint(context));
    int (*sleeper)(int) = GUARDED(sleep_ms);
    int (*spinner)(void) = GUARDED(spin);
    berth_function_set_timeout((berth_function)sleeper, MILLISECONDS(500));
    berth_function_set_timeout((berth_function)spinner, 1);
    assert_int_equal(sleeper(1), 1);
    assert_int_equal(usleep(600000), 0);
    assert_int_equal(sleeper(100000), 0);
    assert_ended(BERTH_TIMED_OUT, 0);
    assert_ok(berth_context_restore(context));
    spinner();
    assert_ended(BERTH_TIMED_OUT, 0);
    end();
}

static int call_then_return(int unused) {
    return innermost(1) + unused;
}

TEST(an_inner_call_leaves_an_outer_timeout_in_force) {
    begin(true, 0);
    outer = GUARDED(relay_then_spin);
    innermost = GUARDED(sleep_ms);
    berth_function_set_timeout((berth_function)outer, MILLISECONDS(100));
    berth_function_set_timeout((berth_function)innermost, MILLISECONDS(100000));
    outer(call_then_return, 0);
    assert_ended(BERTH_TIMED_OUT, 0);
    end();
}

static volatile sig_atomic_t interrupts;

static void count_interrupt(int number) {
    interrupts += number == SIGINT;
}

static int interrupt(int unused) {
    return raise(SIGINT) + unused;
}

TEST(sigint_reaches_the_host_and_ends_only_a_call_that_goes_on) {
    begin(true, BERTH_FUNCTION_INTERRUPTIBLE);
    assert_ok(berth_context_checkpoint(context));
    signal(SIGINT, count_interrupt);
    assert_int_equal(GUARDED(relay)(interrupt, 0), 1);
    signal(SIGINT, count_interrupt);
    GUARDED(relay_then_spin)(interrupt, 0);
    assert_ended(BERTH_INTERRUPTED, 0);
    assert_int_equal(interrupts, 2);
    assert_ok(berth_context_restore(context));
    GUARDED(hang_with_own_handler)(interrupt);
    assert_ended(BERTH_INTERRUPTED, 0);
    end();
    signal(SIGINT, SIG_DFL);
}

TEST(handlers_for_crashes_are_kept_if_that_is_asked_for) {
    begin(true, BERTH_FUNCTION_KEEP_HANDLERS);
    signal(SIGSEGV, SIG_DFL);
    GUARDED(crash)();
    assert_ended(BERTH_CRASHED, 128 + SIGSEGV);
    end();
}

static char story[16];
static void *holder;

static void *lock_holder(void) {
    return holder;
}

static void *calling_thread(void) {
    return story;
}

static void tell(void *letter) {
    story[strlen(story)] = *(const char *)letter;
}

static void *give_lock_up(void) {
    tell("u");
    return "r";
}

TEST(a_runtimes_lock_is_given_up_meanwhile_and_it_hears_of_a_failure) {
    begin(false, 0);
    options = (berth_function_options){sizeof options, 0,    lock_holder, calling_thread,
                                       give_lock_up,   tell, tell,        "f"};
    GUARDED(quit)(1);
    holder = &holder;
    GUARDED(quit)(1);
    assert_string_equal(story, "");
    holder = story;
    GUARDED(count)();
    GUARDED(quit)(1);
    assert_string_equal(story, "ururf");
    end();
}

static void *some_holder(void) {
    return &options;
}

/* libc's string functions clear the upper parts of the vector registers. */
static void *unlock_with_libc(void) {
    static char text[256];
    return memset(text, (int)strlen(berth_version()), sizeof text - strlen(berth_version()));
}

static void relock_with_libc(void *state) {
    (void)state;
    unlock_with_libc();
}

static void assert_vectors_pass(const char *is_there, const char *function, const char *caller) {
    berth_context *callers = context_with("functions/vectors.so");
    if (!call(callers, is_there)) {
        unload_and_close(callers);
        SKIP("the processor lacks those vectors");
    }
    bool (*agrees)(berth_function) = NULL;
    memcpy(&agrees, &(void *){address_of(callers, caller)}, sizeof agrees);
    IN_BOTH_KINDS () {
        assert_ok(berth_context_load(context, fixture("functions/vectors.so")));
        assert_true(agrees(pointer_to(function)));
        options = (berth_function_options){
            sizeof options, 0, some_holder, some_holder, unlock_with_libc, relock_with_libc};
        assert_true(agrees(pointer_to(function)));
    }
    unload_and_close(callers);
}

TEST(wide_vectors_pass) {
    assert_vectors_pass("has_wide", "sum_wide", "agrees_wide");
}

TEST(the_widest_vectors_pass) {
    assert_vectors_pass("has_widest", "sum_widest", "agrees_widest");
}

/* On x86-64 the place for such a result is a first argument, which comes back. */
TEST(a_failed_call_gives_the_address_of_its_result_if_that_is_in_memory) {
    struct large result;
    if (!is_processor("x86_64"))
        SKIP("only x86-64 gives that address back");
    begin(false, BERTH_FUNCTION_RETURNS_IN_MEMORY);
    void *(*in_memory)(void *) = (void *(*)(void *))pointer_to("quit");
    options.flags = 0;
    void *(*plain)(void *) = (void *(*)(void *))pointer_to("quit");
    assert_ptr_equal(in_memory(&result), &result);
    assert_null(plain(&result));
    close_handles();
    assert_ptr_equal(in_memory(&result), &result);
    end();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(every_kind_of_argument_and_result_passes),
        RUNTIME_TEST(wide_vectors_pass),
        RUNTIME_TEST(the_widest_vectors_pass),
        RUNTIME_TEST(a_failed_call_gives_the_address_of_its_result_if_that_is_in_memory),
        RUNTIME_TEST(they_pass_in_a_threads_first_call_too),
        RUNTIME_TEST(exit_comes_back_with_the_signal_mask_as_it_was),
        RUNTIME_TEST(calls_nest_and_exit_ends_the_innermost),
        RUNTIME_TEST(a_thread_that_ends_inside_leaves_the_handle),
        RUNTIME_TEST(a_crash_is_reported_with_its_frames_until_a_reset),
        RUNTIME_TEST(a_crash_leaves_the_callers_rounding_mode_as_it_was),
        RUNTIME_TEST(an_exception_does_not_leave_the_call),
        RUNTIME_TEST(the_threads_locale_is_the_contexts_only_during_the_call),
        RUNTIME_TEST(a_call_is_refused_once_the_context_has_gone),
        RUNTIME_TEST(freed_pointers_serve_again),
        RUNTIME_TEST(what_is_no_function_is_refused),
        RUNTIME_TEST(a_timeout_ends_a_call_that_spins_or_sleeps_and_no_other),
        RUNTIME_TEST(an_inner_call_leaves_an_outer_timeout_in_force),
        RUNTIME_TEST(sigint_reaches_the_host_and_ends_only_a_call_that_goes_on),
        RUNTIME_TEST(handlers_for_crashes_are_kept_if_that_is_asked_for),
        RUNTIME_TEST(a_runtimes_lock_is_given_up_meanwhile_and_it_hears_of_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
