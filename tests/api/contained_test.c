/* What a contained context owns, and that it all goes with it. */
#include "contained.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define OWNER fixture("contained/owner.so")

enum {
    MEGABYTE = 1 << 20
};

static void hoard_once(void) {
    berth_context *context = contained_with(OWNER, 0);
    assert_ok(berth_context_load(context, fixture("contained/thrower.so")));
    assert_int_equal(call(context, "hoards_memory"), 1);
    assert_int_equal(call(context, "hoards_through_libc"), 9);
    assert_int_equal(call(context, "opens_descriptors"), 0);
    assert_int_equal(call(context, "builds_a_map"), 10000);
    unload_and_close(context);
}

TEST(an_unload_gives_back_memory_mappings_and_descriptors) {
    for (int i = 0; i < 3; i++)
        hoard_once();
    long memory = memory_in_use();
    int mappings = count_mappings("");
    int descriptors = count_descriptors();
    for (int i = 0; i < 40; i++)
        hoard_once();
    assert_true(memory_in_use() - memory < 40L * 4);
    assert_int_equal(count_mappings(""), mappings);
    assert_int_equal(count_descriptors(), descriptors);
}

TEST(usage_counts_what_it_has_and_a_reset_takes_it_away) {
    berth_context *context = contained_with(OWNER, 0);
    call(context, "hoards_memory");
    call(context, "opens_descriptors");
    berth_usage usage = usage_of(context);
    assert_in_range(usage.memory, 9 * MEGABYTE, 10 * MEGABYTE);
    assert_true(usage.memory_peak >= usage.memory);
    assert_int_equal(usage.descriptors, 8);
    assert_ok(berth_context_reset(context));
    usage = usage_of(context);
    assert_true(usage.memory_peak < MEGABYTE / 4 && usage.descriptors == 0);
    unload_and_close(context);
}

TEST(past_the_limit_malloc_and_mmap_fail_but_reserving_does_not) {
    berth_context *context = contained_with(OWNER, (size_t)20 * MEGABYTE);
    assert_int_equal(call(context, "maps_beyond_the_limit"), 1);
    assert_in_range(call(context, "mallocs_megabytes"), 19, 20);
    assert_true(usage_of(context).memory_peak <= (size_t)20 * MEGABYTE);
    unload_and_close(context);
}

TEST(a_block_of_any_heap_can_be_freed_by_anyone) {
    berth_context *one = contained_with(OWNER, 0);
    berth_context *other = contained_with(OWNER, 0);
    char *text = NULL;
    call_with(one, "make_text", &text);
    assert_int_equal(call_with(other, "grow_and_free", text), 16);
    assert_int_equal(call_with(one, "grow_and_free", strdup("host")), 4);
    call_with(one, "make_text", &text);
    assert_string_equal(text, "from the context");
    berth_free(text);
    berth_free(strdup("host"));
    unload_and_close(one);
    unload_and_close(other);
}

static off_t size_after_unload(const char *last_call) {
    char path[] = "/tmp/berth-stream-XXXXXX";
    int lent = mkstemp(path);
    berth_context *context = contained_with(OWNER, 0);
    assert_int_equal(call_with(context, "write_unflushed", path), 0);
    try_call(context, last_call, NULL, NULL);
    unload_and_close(context);
    off_t size = lseek(lent, 0, SEEK_END);
    assert_int_equal(close(lent) | unlink(path), 0);
    return size;
}

TEST(streams_are_flushed_unless_it_crashed) {
    assert_int_equal(size_after_unload("sees_its_state"), 4);
    assert_int_equal(size_after_unload("crashes"), 0);
}

TEST(its_environment_locale_and_generators_are_its_own) {
    setenv("HOSTS", "1", 1);
    srand(1); /* NOLINT(cert-msc32-c,cert-msc51-cpp) */
    long first = random();
    srand(1); /* NOLINT(cert-msc32-c,cert-msc51-cpp) */
    berth_context *context = contained_with(OWNER, 0);
    berth_context *neighbour = contained_with(OWNER, 0);
    assert_int_equal(call(context, "changes_process_state"), 0);
    assert_true(call(context, "sees_its_state") && !call(neighbour, "sees_its_state"));
    assert_int_equal(call(context, "asks_a_child"), 42);
    assert_int_equal(call(neighbour, "asks_a_child"), 0);
    assert_true(getenv("HOSTS") && !getenv("OWNER") && !getenv("OWNER_TOO") && MB_CUR_MAX == 1);
    assert_int_equal(random(), first);
    assert_ok(berth_context_reset(context));
    assert_false(call(context, "sees_its_state"));
    unload_and_close(context);
    unload_and_close(neighbour);
}

TEST(an_unload_runs_destructors_and_then_ends_its_threads) {
    int threads = count_threads();
    berth_context *context = contained_with(fixture("contained/faulty.so"), 0);
    assert_int_equal(call(context, "starts_workers"), 5);
    assert_int_equal(usage_of(context).threads, 5);
    unload_and_close(context);
    assert_contains(take_notes(), "destructor");
    assert_threads(threads);
    assert_host_works();
}

TEST(what_makes_no_sense_is_refused) {
    berth_context *contained = contained_with(OWNER, 0);
    berth_context *ordinary = context_with("contexts/counter.so");
    assert_status(berth_context_import(ordinary, contained, "owner.so"), BERTH_INVALID);
    assert_status(berth_context_import(contained, ordinary, "counter.so"), BERTH_INVALID);
    assert_status(berth_context_usage(ordinary, &(berth_usage){.size = sizeof(berth_usage)}),
                  BERTH_INVALID);
    unload_and_close(contained);
    unload_and_close(ordinary);
}

static void hoard_in_four_gigabytes(void) {
    setrlimit(RLIMIT_AS, &(struct rlimit){4UL << 30, 4UL << 30});
    for (int i = 0; i < 200; i++)
        if (call(contained_with(OWNER, 0), "hoards_through_libc") != 9)
            _exit(1);
    hoard_once();
}

TEST(hundreds_fit_into_four_gigabytes_of_addresses) {
    assert_int_equal(in_child(hoard_in_four_gigabytes), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(an_unload_gives_back_memory_mappings_and_descriptors),
        PROBED_TEST(usage_counts_what_it_has_and_a_reset_takes_it_away),
        PROBED_TEST(past_the_limit_malloc_and_mmap_fail_but_reserving_does_not),
        PROBED_TEST(a_block_of_any_heap_can_be_freed_by_anyone),
        PROBED_TEST(streams_are_flushed_unless_it_crashed),
        PROBED_TEST(its_environment_locale_and_generators_are_its_own),
        PROBED_TEST(an_unload_runs_destructors_and_then_ends_its_threads),
        PROBED_TEST(what_makes_no_sense_is_refused),
        PROBED_TEST(hundreds_fit_into_four_gigabytes_of_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
