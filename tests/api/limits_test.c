/* Many contexts at once, and running out of what they need. */
#include "support.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define SQLITE "libsqlite3.so.0"

#define PAGE ((size_t)getpagesize())

static long number_after(const char *path, const char *key) {
    char line[256] = "";
    FILE *file = fopen(path, "r");
    do
        assert_non_null(fgets(line, sizeof line, file));
    while (strncmp(line, key, strlen(key)) != 0);
    fclose(file);
    return strtol(line + strlen(key), NULL, 10);
}

static long mapping_limit(void) {
    return number_after("/proc/sys/vm/max_map_count", "");
}

/* Gives the limit that was in force. */
static rlim_t set_limit(enum __rlimit_resource resource, rlim_t value) {
    struct rlimit limit;
    getrlimit(resource, &limit);
    assert_int_equal(setrlimit(resource, &(struct rlimit){value, limit.rlim_max}), 0);
    return limit.rlim_cur;
}

static berth_context *context_named(const char *name) {
    berth_context *context = NULL;
    assert_ok(berth_context_open(runtime, NULL, &context));
    assert_ok(berth_context_load(context, name));
    return context;
}

TEST(ten_thousand_contexts_live_with_1024_descriptors) {
    enum {
        LIVE = 10000,
        DEFAULT_MAPPING_LIMIT = 65530
    };
    static berth_context *contexts[LIVE];
    if (mapping_limit() < DEFAULT_MAPPING_LIMIT)
        SKIP("vm.max_map_count is below its default");
    rlim_t usual = set_limit(RLIMIT_NOFILE, 1024);
    int descriptors = count_descriptors();
    const int live = repeats(LIVE);
    for (int i = 0; i < live; i++) {
        contexts[i] = context_with("cache/small.so");
        for (int calls = i % 3; calls; calls--)
            call(contexts[i], "next");
    }
    assert_in_range(count_mappings(""), live, DEFAULT_MAPPING_LIMIT);
    assert_in_range(count_descriptors() - descriptors, 0, 16);
    assert_true(count_mappings("small.so") >= live);
    for (int i = live; i--;) {
        assert_int_equal(call(contexts[i], "next"), i % 3 + 1);
        assert_int_equal(call(contexts[i], "mark"), 'A');
        unload_and_close(contexts[i]);
    }
    assert_int_equal(count_mappings("small.so"), 0);
    set_limit(RLIMIT_NOFILE, usual);
}

/* The process's own pages, and those of the images that it maps. */
static long bytes_in_use(void) {
    long bytes = number_after("/proc/self/smaps_rollup", "Anonymous:") * 1024;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[PATH_MAX + 128], *end; fgets(line, sizeof line, maps);) {
        unsigned long at = strtoul(line, &end, 16);
        for (unsigned char present; strstr(line, "berth:") && at < strtoul(end + 1, NULL, 16);
             at += PAGE)
            bytes += mincore((void *)at, PAGE, &present) == 0 && present & 1 ? (long)PAGE : 0;
    }
    fclose(maps);
    return bytes;
}

static int add_writable_size(struct dl_phdr_info *module, size_t size, void *total) {
    (void)size;
    bool wanted = strstr(module->dlpi_name, "libsqlite3");
    for (int i = 0; wanted && i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_LOAD && module->dlpi_phdr[i].p_flags & PF_W)
            *(size_t *)total += module->dlpi_phdr[i].p_memsz;
    return wanted;
}

/* Part of the data counts twice: as it is in the image, and as the linker has changed it. */
TEST(contexts_of_sqlite_grow_by_its_writable_data) {
    enum {
        CACHED = 10, /* the first images keep the tables that linking them again takes */
        FURTHER = 100,
        PAGES_OF_BOOKKEEPING = 8
    };
    berth_context *contexts[CACHED + FURTHER];
    size_t writable = 0;
    long before = 0;
    for (int i = 0; i < CACHED + FURTHER; i++) {
        before = i == CACHED ? bytes_in_use() : before;
        contexts[i] = context_named(SQLITE);
        assert_int_equal(call(contexts[i], "sqlite3_initialize"), 0);
    }
    dl_iterate_phdr(add_writable_size, &writable);
    assert_in_range((bytes_in_use() - before) / FURTHER, writable,
                    2 * writable + PAGES_OF_BOOKKEEPING * PAGE);
    for (int i = 0; i < CACHED + FURTHER; i++) {
        assert_int_equal(call(contexts[i], "sqlite3_shutdown"), 0);
        unload_and_close(contexts[i]);
    }
}

/* Something to run out of. */
struct shortage {
    void (*leave)(int room);
    void (*end)(void);
    const char *limit;
};

/* With more and more room, until the load works. Each failure must name the limit and leave the
 * context as it was, and a context from before must go on working. */
static void assert_survives(struct shortage shortage, const char *name) {
    berth_context *old = context_with("cache/small.so");
    berth_context *context = NULL;
    assert_ok(berth_context_open(runtime, NULL, &context));
    berth_status status = BERTH_LIMIT;
    int room = 0;
    for (; status; room++) {
        char error[1024];
        shortage.leave(room);
        status = berth_context_load(context, name);
        snprintf(error, sizeof error, "%s", berth_error());
        int count = call(old, "next");
        shortage.end();
        assert_int_equal(count, room + 1);
        if (status) {
            /* When even malloc fails, there is no memory for a longer message. */
            if (strstr(error, "out of memory") != error)
                assert_contains(error, shortage.limit);
            assert_int_equal(status, BERTH_LIMIT);
        }
    }
    assert_true(room > 1);
    unload_and_close(context);
    unload_and_close(old);
}

static void assert_all_survive(struct shortage shortage) {
    assert_survives(shortage, fixture("contexts/counter.so"));
    assert_survives(shortage, fixture("cache/large.so"));
    assert_survives(shortage, fixture("relocations/outer.so"));
    assert_survives(shortage, SQLITE);
    for (int i = 0; i < 4; i++)
        berth_runtime_collect(runtime);
    assert_int_equal(count_mappings("berth:"), 0);
}

static rlim_t usual_limit;

static void leave_descriptors(int room) {
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    usual_limit = set_limit(RLIMIT_NOFILE, (rlim_t)lowest_free + (rlim_t)room);
}

static void restore_descriptors(void) {
    set_limit(RLIMIT_NOFILE, usual_limit);
}

TEST(running_out_of_descriptors_is_an_error_that_names_the_limit) {
    assert_all_survive((struct shortage){leave_descriptors, restore_descriptors, "ulimit -n"});
}

static void leave_memory(int room) {
    long used = number_after("/proc/self/status", "VmSize:") * 1024;
    usual_limit = set_limit(RLIMIT_AS, (rlim_t)(used + (long)room * 4 * (long)PAGE));
}

static void restore_memory(void) {
    set_limit(RLIMIT_AS, usual_limit);
}

TEST(running_out_of_memory_is_an_error_that_names_the_limit) {
    assert_all_survive((struct shortage){leave_memory, restore_memory, "ulimit -v"});
}

/* Pages of alternating access, each a mapping of its own. */
static struct {
    char *start;
    size_t pages;
    size_t split;
} filler;

static char *page_at(size_t index) {
    return filler.start + index * PAGE;
}

static void join_pages(size_t count) {
    filler.split -= count;
    assert_int_equal(
        mprotect(page_at(filler.split), (filler.pages - filler.split) * PAGE, PROT_NONE), 0);
}

static void leave_mappings(int room) {
    while (mprotect(page_at(filler.split), (filler.pages - filler.split) * PAGE,
                    filler.split % 2 ? PROT_READ : PROT_NONE) == 0)
        filler.split++;
    filler.split -= (size_t)room;
    size_t last = filler.split - 1;
    assert_int_equal(
        mprotect(page_at(last), (filler.pages - last) * PAGE, last % 2 ? PROT_READ : PROT_NONE), 0);
}

static void restore_mappings(void) {
    join_pages(200 + filler.split % 2);
}

TEST(running_out_of_mappings_is_an_error_that_names_the_limit) {
    if (mapping_limit() > 2 << 20)
        SKIP("vm.max_map_count is too high to reach");
    filler.pages = (size_t)mapping_limit() + 2;
    filler.start = mmap(NULL, filler.pages * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(filler.start, MAP_FAILED);
    assert_all_survive((struct shortage){leave_mappings, restore_mappings, "vm.max_map_count"});
    munmap(filler.start, filler.pages * PAGE);
}

TEST(a_reset_that_cannot_link_ends_in_an_unload) {
    berth_runtime_close(runtime);
    berth_runtime_options options = {.size = sizeof options, .flags = BERTH_RUNTIME_NO_CACHE};
    assert_ok(berth_runtime_open(&options, &runtime));
    berth_context *context = context_with("relocations/outer.so");
    leave_descriptors(0);
    berth_status status = berth_context_reset(context);
    restore_descriptors();
    assert_status(status, BERTH_LIMIT);
    assert_error("ulimit -n");
    assert_int_equal(berth_context_state(context), BERTH_STATE_UNLOADING);
    unload_and_close(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(ten_thousand_contexts_live_with_1024_descriptors),
        RUNTIME_TEST(contexts_of_sqlite_grow_by_its_writable_data),
        RUNTIME_TEST(running_out_of_descriptors_is_an_error_that_names_the_limit),
        RUNTIME_TEST(running_out_of_memory_is_an_error_that_names_the_limit),
        RUNTIME_TEST(running_out_of_mappings_is_an_error_that_names_the_limit),
        RUNTIME_TEST(a_reset_that_cannot_link_ends_in_an_unload),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
