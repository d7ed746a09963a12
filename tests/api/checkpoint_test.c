/* After a restore, a context cannot tell that the job ran. */
#include "contained.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define STATEFUL fixture("contained/stateful.so")
#define FAULTY fixture("contained/faulty.so")

static berth_context *started(void) {
    berth_context *context = contained_with(STATEFUL, 0);
    call_with(context, "start", "/etc/passwd");
    assert_ok(berth_context_checkpoint(context));
    return context;
}

static void count_module(const berth_module_info *module, void *count) {
    *(int *)count += module != NULL;
}

static int count_modules(berth_context *context) {
    int count = 0;
    assert_ok(berth_context_modules(context, count_module, &count));
    return count;
}

static void undo_everything(berth_context *context, int times) {
    char before[256] = "";
    char after[256] = "";
    assert_ok(berth_context_restore(context));
    berth_usage usage = usage_of(context);
    int modules = count_modules(context);
    int descriptors = 0;
    call_with(context, "describe", before);
    assert_contains(before, "2 0 2 key abc mnopq before C ");
    for (int i = 0; i < times; i++) {
        assert_int_equal(call_with(context, "change_everything", (void *)FAULTY), 0);
        assert_ok(berth_context_restore(context));
        berth_usage now = usage_of(context);
        assert_true(now.memory == usage.memory && now.descriptors == usage.descriptors);
        assert_int_equal(now.threads, 0);
        assert_int_equal(count_modules(context), modules);
        descriptors = i ? descriptors : count_descriptors(); /* the cache of images keeps some */
        assert_int_equal(count_descriptors(), descriptors);
        call_with(context, "describe", after);
        assert_string_equal(after, before);
    }
}

static void do_nothing(void) {}

TEST(every_kind_of_state_comes_back) {
    berth_context *context = started();
    undo_everything(context, 5);
    assert_int_equal(in_child(do_nothing), 0);
    unload_and_close(context);
    assert_notes("before");
    assert_int_equal(count_mappings("berth-checkpoint"), 0);
    int descriptors = count_descriptors();
    context = started();
    undo_everything(context, 1);
    unload_and_close(context);
    assert_int_equal(count_descriptors(), descriptors);
}

static berth_context *inherited;

static void undo_in_child(void) {
    undo_everything(inherited, 2);
    assert_ok(berth_context_restore(inherited));
    assert_ok(berth_context_checkpoint(inherited));
    undo_everything(inherited, 2);
}

TEST(a_forked_child_restores_its_own_copy) {
    inherited = started();
    undo_everything(inherited, 1);
    assert_int_equal(in_child(undo_in_child), 0);
    undo_everything(inherited, 1);
    unload_and_close(inherited);
}

static void hide_proc(void) {
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 || mount("none", "/proc", "tmpfs", 0, NULL) != 0)
        _exit(77);
    berth_context *contexts[] = {inherited, started()};
    for (int i = 0; i < 6; i++) {
        char text[256] = "";
        call_with(contexts[i % 2], "describe", text);
        assert_contains(text, "2 0 2 key abc mnopq before C ");
        assert_int_equal(call_with(contexts[i % 2], "change_everything", "libm.so.6"), 0);
        assert_ok(berth_context_restore(contexts[i % 2]));
    }
}

TEST(without_proc_it_is_still_right) {
    inherited = started();
    int status = in_child(hide_proc);
    unload_and_close(inherited);
    if (status == 77)
        SKIP("/proc cannot be hidden here");
    assert_int_equal(status, 0);
}

/* As a kernel before 6.7 does, which has no PAGEMAP_SCAN. */
static void refuse_ioctl(void) {
    refuse_system_call(SYS_ioctl, ENOTTY);
    undo_everything(started(), 3);
}

TEST(on_an_older_kernel_the_page_map_is_read) {
    assert_int_equal(in_child(refuse_ioctl), 0);
}

TEST(a_second_checkpoint_replaces_the_first_and_a_reset_drops_it) {
    berth_context *context = started();
    assert_int_equal(call(context, "counts"), 3);
    assert_ok(berth_context_checkpoint(context));
    assert_int_equal(call(context, "counts"), 4);
    assert_ok(berth_context_restore(context));
    assert_int_equal(call(context, "counts"), 4);
    assert_ok(berth_context_reset(context));
    assert_status(berth_context_restore(context), BERTH_INVALID);
    assert_int_equal(call(context, "counts"), 2);
    unload_and_close(context);
}

static void *wait_and_interrupt(void *context) {
    usleep(20000);
    berth_context_interrupt(context);
    return NULL;
}

static pthread_t interrupt_soon(berth_context *context) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, wait_and_interrupt, context), 0);
    return thread;
}

static void interrupt_inherited(int number) {
    if (number)
        berth_context_interrupt(inherited); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

TEST(a_restore_undoes_a_crash_an_exit_a_hang_and_a_full_heap) {
    const char *const jobs[] = {"bad_printf", "smashes_the_heap", "overflows", "exits",
                                "spins",      "blocks",           "deadlocks", "mallocs_megabytes"};
    const berth_status results[] = {BERTH_CRASHED, BERTH_CRASHED, BERTH_CRASHED, BERTH_EXITED,
                                    BERTH_CLOSED,  BERTH_CLOSED,  BERTH_CLOSED,  BERTH_OK};
    inherited = contained_with(FAULTY, 30 << 20);
    assert_ok(berth_context_load(inherited, fixture("contained/owner.so")));
    berth_handle next = handle_for(inherited, "next");
    assert_ok(berth_context_checkpoint(inherited));
    signal(SIGVTALRM, interrupt_inherited);
    for (size_t i = 0; i < 2 * sizeof jobs / sizeof *jobs; i++) {
        int count = 0;
        pthread_t watchdog = results[i / 2] == BERTH_CLOSED ? interrupt_soon(inherited) : 0;
        assert_status(try_call(inherited, jobs[i / 2], NULL, NULL), results[i / 2]);
        assert_true(!watchdog || pthread_join(watchdog, NULL) == 0);
        assert_ok(berth_context_restore(inherited));
        assert_ok(berth_handle_call(next, invoke, NULL, &count));
        assert_int_equal(count + call(inherited, "hoards_memory"), 2);
    }
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
    assert_status(try_call(inherited, "spins_in_malloc", NULL, NULL), BERTH_CLOSED);
    berth_handle_close(next);
    unload_and_close(inherited);
}

TEST(a_program_can_run_again_after_each_restore) {
    berth_context *context = started();
    for (int i = 0, code = 0; i < 3; i++) {
        assert_ok(berth_context_run(context, STATEFUL, (const char *[]){"job", NULL}, NULL, &code));
        assert_int_equal(code, 3);
        assert_ok(berth_context_restore(context));
    }
    take_notes();
    unload_and_close(context);
    assert_notes("before");
}

static int counted[4];

static void *count_between_gates(void *context) {
    for (int i = 0; i < 4; i++) {
        try_call(context, "counts_in_the_thread", NULL, &counted[i]);
        wait_at_gate();
    }
    return NULL;
}

TEST(each_thread_gets_its_own_variables_back) {
    pthread_t thread;
    berth_context *context = contained_with(STATEFUL, 0);
    pthread_create(&thread, NULL, count_between_gates, context);
    for (int i = 0; i < 4; i++) {
        await_arrival();
        assert_ok(i == 0 ? berth_context_checkpoint(context) : berth_context_restore(context));
        assert_ok(i == 2 ? berth_context_checkpoint(context) : BERTH_OK);
        assert_int_equal(call(context, "counts_in_the_thread"), 2);
        open_gate();
    }
    pthread_join(thread, NULL);
    assert_memory_equal(counted, ((int[]){2, 3, 3, 3}), sizeof counted);
    unload_and_close(context);
}

static int try_from_inside(void) {
    return berth_context_checkpoint(inherited) == BERTH_HELD &&
           berth_context_restore(inherited) == BERTH_HELD && strstr(berth_error(), "a call");
}

TEST(a_refusal_names_its_cause_and_changes_nothing) {
    berth_context *ordinary = context_with("contexts/counter.so");
    assert_status(berth_context_checkpoint(ordinary), BERTH_INVALID);
    assert_error("not contained");
    assert_status(berth_context_interrupt(ordinary), BERTH_INVALID);
    unload_and_close(ordinary);
    berth_context *context = started();
    call(context, "sets_up_asynchronous_io");
    assert_int_equal(call(context, "counts"), 3);
    assert_status(berth_context_checkpoint(context), BERTH_INVALID);
    assert_error("asynchronous I/O");
    assert_int_equal(call(context, "counts"), 4);
    undo_everything(context, 1);
    unload_and_close(context);
    inherited = contained_with(FAULTY, 0);
    callback = try_from_inside;
    assert_ok(berth_context_checkpoint(inherited));
    assert_int_equal(call(inherited, "calls_back"), 1);
    assert_ok(berth_context_load(inherited, STATEFUL));
    berth_handle since = handle_for(inherited, "counts");
    assert_status(berth_context_restore(inherited), BERTH_HELD);
    assert_error("counts");
    berth_handle_close(since);
    assert_ok(berth_context_restore(inherited));
    unload_and_close(inherited);
}

static char scratch[32];

/* The file has no name, and lasts as long as the descriptor. */
static berth_context *with_file(int *file) {
    berth_context *context = contained_with(fixture("contained/filer.so"), 0);
    *file = memfd_create("scratch", 0);
    snprintf(scratch, sizeof scratch, "/proc/self/fd/%d", *file);
    assert_int_equal(call_with(context, "opens", scratch), 0);
    return context;
}

static bool is_locked(int file) {
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

TEST(a_lock_outlasts_checkpoints_but_no_restore) {
    int file = -1;
    berth_context *context = with_file(&file);
    assert_int_equal(call(context, "locks"), 0);
    for (int i = 0; i < 3; i++) {
        assert_ok(berth_context_checkpoint(context));
        assert_true(is_locked(file));
    }
    assert_int_equal(call(context, "maps_past_the_end"), 0);
    assert_status(berth_context_checkpoint(context), BERTH_INVALID);
    assert_error("past the end");
    assert_true(is_locked(file));
    assert_ok(berth_context_restore(context));
    assert_false(is_locked(file));
    unload_and_close(context);
    close(file);
}

TEST(a_change_to_pages_that_are_not_saved_refuses_the_restore) {
    berth_context *context = contained_with(fixture("contained/filer.so"), 0);
    assert_ok(berth_context_checkpoint(context));
    assert_int_equal(call(context, "unprotects_itself"), 0);
    assert_status(berth_context_restore(context), BERTH_INVALID);
    assert_error("protection");
    unload_and_close(context);
}

TEST(a_private_mapping_comes_back_when_its_file_has_shrunk) {
    int file = -1;
    berth_context *context = with_file(&file);
    call(context, "maps");
    assert_ok(berth_context_checkpoint(context));
    assert_int_equal(call(context, "truncates"), 0);
    assert_ok(berth_context_restore(context));
    assert_int_equal(call(context, "wants_the_file_again"), 0);
    assert_int_equal(call(context, "reads_the_mapping"), 'm');
    unload_and_close(context);
    close(file);
}

TEST(what_a_job_has_redirected_does_not_reach_the_host) {
    int file = -1;
    char text[8] = "";
    berth_context *context = with_file(&file);
    assert_non_null(freopen("/dev/null", "r", stdin));
    assert_ok(berth_context_checkpoint(context));
    assert_int_equal(call(context, "redirects_input"), 'a');
    assert_int_equal(call(context, "redirects_output"), 0);
    assert_ok(berth_context_restore(context));
    assert_int_equal(pread(file, text, sizeof text - 1, 0), 3);
    assert_int_equal(getchar(), EOF);
    unload_and_close(context);
    close(file);
}

TEST(a_stream_comes_back_whole) {
    const char *const jobs[] = {"reads_wide", "reads_wide", "buffers_lines", "reopens",
                                "fails_to_reopen"};
    int file = -1;
    berth_context *context = with_file(&file);
    call(context, "opens_a_stream");
    assert_ok(berth_context_checkpoint(context));
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++) {
        assert_int_equal(call(context, jobs[i]), 0);
        assert_ok(berth_context_restore(context));
        assert_int_equal(call(context, "reads"), 'a');
        assert_ok(berth_context_restore(context));
    }
    assert_int_equal(call(context, "reads"), 'a');
    call(context, "pushes_back");
    assert_ok(berth_context_checkpoint(context));
    assert_int_equal(call(context, "reads"), 'x');
    assert_ok(berth_context_restore(context));
    assert_int_equal(call(context, "reads"), 'x');
    assert_int_equal(call(context, "reads"), 'b');
    unload_and_close(context);
    close(file);
}

static void *restore_often(void *context) {
    int count = 0;
    for (int i = 0; i < repeats(50000); i++)
        if (try_call(context, "counts", NULL, &count) || count != 3 ||
            berth_context_restore(context))
            return NULL;
    return context;
}

TEST(contexts_restore_in_parallel_and_stay_flat) {
    berth_context *contexts[] = {started(), started()};
    assert_true(restore_often(contexts[0]) && restore_often(contexts[1]));
    long memory = memory_in_use();
    int descriptors = count_descriptors();
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, restore_often, contexts[i]);
    for (int i = 0; i < 2; i++) {
        void *result = NULL;
        assert_int_equal(in_child(do_nothing), 0);
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    assert_in_range(memory_in_use(), 0, memory + 256);
    assert_int_equal(count_descriptors(), descriptors);
    unload_and_close(contexts[0]);
    unload_and_close(contexts[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(every_kind_of_state_comes_back),
        PROBED_TEST(a_forked_child_restores_its_own_copy),
        PROBED_TEST(without_proc_it_is_still_right),
        PROBED_TEST(on_an_older_kernel_the_page_map_is_read),
        PROBED_TEST(a_second_checkpoint_replaces_the_first_and_a_reset_drops_it),
        PROBED_TEST(a_restore_undoes_a_crash_an_exit_a_hang_and_a_full_heap),
        PROBED_TEST(a_program_can_run_again_after_each_restore),
        PROBED_TEST(each_thread_gets_its_own_variables_back),
        PROBED_TEST(a_refusal_names_its_cause_and_changes_nothing),
        PROBED_TEST(a_change_to_pages_that_are_not_saved_refuses_the_restore),
        PROBED_TEST(a_lock_outlasts_checkpoints_but_no_restore),
        PROBED_TEST(a_private_mapping_comes_back_when_its_file_has_shrunk),
        PROBED_TEST(what_a_job_has_redirected_does_not_reach_the_host),
        PROBED_TEST(a_stream_comes_back_whole),
        PROBED_TEST(contexts_restore_in_parallel_and_stay_flat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
