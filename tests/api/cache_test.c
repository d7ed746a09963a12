/* The caches of files and images. */
#include "lifetime.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#define FOR_EACH_SIZE(name) for (const char *const *each = sizes, *(name); ((name) = *each); each++)

enum {
    DESCRIPTOR_BUDGET = 128,
    SETTLED_MICROSECONDS = 120000 /* older than this, a file's times are trusted */
};

static const char *const sizes[] = {"cache/small.so", "cache/large.so", NULL};
static char folder[PATH_MAX];

static void make_folder_in(const char *parent) {
    snprintf(folder, sizeof folder, "%s/berth-test-XXXXXX", parent);
    assert_non_null(mkdtemp(folder));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int remove_folder(void) {
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static int set_up(void **state) {
    make_folder_in(fixture("cache"));
    return open_runtime(state);
}

static int tear_down(void **state) {
    return close_runtime(state) || remove_folder();
}

struct copy {
    char path[PATH_MAX + 16];
    int file;
    size_t size;
    off_t mark_at;
};

static struct copy copy_of(const char *name, int number) {
    static const char lead[] = "the mark is ";
    struct copy copy;
    snprintf(copy.path, sizeof copy.path, "%s/%d.so", folder, number);
    int original = open(fixture(name), O_RDONLY);
    copy.file = open(copy.path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    copy.size = (size_t)sendfile(copy.file, original, NULL, 1 << 30);
    close(original);
    char *bytes = mmap(NULL, copy.size, PROT_READ, MAP_SHARED, copy.file, 0);
    assert_ptr_not_equal(bytes, MAP_FAILED);
    copy.mark_at =
        (char *)memmem(bytes, copy.size, lead, strlen(lead)) - bytes + (off_t)strlen(lead);
    munmap(bytes, copy.size);
    return copy;
}

static berth_context *context_at(const char *path) {
    berth_context *context = NULL;
    assert_ok(berth_context_open(runtime, NULL, &context));
    assert_ok(berth_context_load(context, path));
    return context;
}

/* Every instance must be fresh, cached or not. */
static int mark_of(const char *path) {
    berth_context *context = context_at(path);
    int mark = call(context, "mark");
    assert_int_equal(call(context, "next"), 1);
    unload_and_close(context);
    return mark;
}

/* The inode of the image that a load uses. */
static unsigned long image_of(const char *path) {
    berth_context *context = context_at(path);
    uintptr_t data = (uintptr_t)address_of(context, "text");
    unsigned long start = 0, end = 0, inode = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[PATH_MAX + 128]; end <= data && fgets(line, sizeof line, maps);)
        assert_int_equal(sscanf(line, "%lx-%lx %*s %*s %*s %lu", &start, &end, &inode), 3);
    fclose(maps);
    unload_and_close(context);
    assert_int_not_equal(inode, 0);
    return inode;
}

/* The path of the real file that a load of `path` uses. */
static const char *real_file_of(const char *path) {
    static char real[PATH_MAX];
    Dl_info info;
    berth_context *context = context_at(path);
    assert_true(dladdr(address_of(context, "mark"), &info));
    snprintf(real, sizeof real, "%s", info.dli_fname);
    unload_and_close(context);
    return real;
}

TEST(a_changed_link_to_a_folder_moves_the_origin_of_a_cached_file) {
    struct copy copy = copy_of(sizes[0], 0);
    int top = open(folder, O_RDONLY);
    close(copy.file);
    assert_false(mkdirat(top, "old", 0700) || renameat(top, "0.so", top, "old/0.so") ||
                 symlinkat("old", top, "current"));
    snprintf(copy.path, sizeof copy.path, "%s/current/0.so", folder);
    assert_contains(real_file_of(copy.path), "/old/0.so");
    assert_false(renameat(top, "old", top, "new") || unlinkat(top, "current", 0) ||
                 symlinkat("new", top, "current"));
    assert_contains(real_file_of(copy.path), "/new/0.so");
    close(top);
}

TEST(an_image_is_used_again) {
    FOR_EACH_SIZE(name) {
        unsigned long first = image_of(fixture(name));
        assert_int_equal(mark_of(fixture(name)), 'A');
        assert_int_equal(image_of(fixture(name)), first);
    }
}

TEST(a_cached_image_serves_one_context_at_a_time) {
    FOR_EACH_SIZE(name) {
        assert_int_equal(mark_of(fixture(name)), 'A');
        berth_context *live = context_with(name);
        assert_int_equal(call(live, "next"), 1);
        assert_int_equal(mark_of(fixture(name)), 'A');
        assert_int_equal(call(live, "next"), 2);
        unload_and_close(live);
    }
}

TEST(entries_go_after_a_few_collections_unused) {
    int before = count_descriptors();
    FOR_EACH_SIZE(name) {
        unsigned long image = image_of(fixture(name));
        for (int i = 0; i < 10; i++) {
            berth_runtime_collect(runtime);
            berth_runtime_collect(runtime);
            assert_int_equal(image_of(fixture(name)), image);
        }
        for (int i = 0; i < 4; i++)
            berth_runtime_collect(runtime);
        assert_int_equal(count_descriptors(), before);
        assert_int_equal(count_mappings("berth:"), 0);
        assert_int_not_equal(image_of(fixture(name)), image);
    }
}

TEST(closing_the_last_runtime_empties_the_caches) {
    int before = count_descriptors();
    FOR_EACH_SIZE(name)
    mark_of(fixture(name));
    assert_true(count_descriptors() > before);
    berth_runtime_close(runtime);
    assert_int_equal(count_descriptors(), before);
    assert_int_equal(count_mappings("berth:"), 0);
    assert_ok(berth_runtime_open(NULL, &runtime));
}

TEST(the_caches_are_bounded) {
    int before = count_descriptors();
    for (int i = 0; i < 300; i++) {
        struct copy copy = copy_of(sizes[i % 3 != 0], i);
        close(copy.file);
        assert_int_equal(mark_of(copy.path), 'A');
        assert_in_range(count_descriptors() - before, 1, DESCRIPTOR_BUDGET);
    }
    assert_in_range(count_mappings("berth:"), 1, 64);
}

TEST(a_runtime_without_a_cache_keeps_nothing) {
    berth_runtime_close(runtime);
    berth_runtime_options options = {.size = sizeof options, .flags = BERTH_RUNTIME_NO_CACHE};
    assert_ok(berth_runtime_open(&options, &runtime));
    int before = count_descriptors();
    FOR_EACH_SIZE(name) {
        berth_context *live = context_with(name);
        assert_int_equal(mark_of(fixture(name)), 'A');
        assert_int_equal(count_descriptors(), before);
        unload_and_close(live);
    }
    assert_int_equal(count_mappings("berth:"), 0);
}

/* Size and modification time stay as they were. */
static void rewrite(const struct copy *copy, char mark) {
    struct stat status;
    assert_int_equal(fstat(copy->file, &status), 0);
    assert_int_equal(pwrite(copy->file, &mark, 1, copy->mark_at), 1);
    assert_int_equal(futimens(copy->file, (struct timespec[]){status.st_atim, status.st_mtim}), 0);
}

/* Loads the file until the cache trusts it as far as it ever will. */
static void settle(const struct copy *copy, int mark) {
    usleep(SETTLED_MICROSECONDS);
    for (int i = 0; i < 3; i++)
        assert_int_equal(mark_of(copy->path), mark);
}

TEST(a_file_rewritten_at_once_at_the_same_size_is_read_again) {
    FOR_EACH_SIZE(name) {
        struct copy copy = copy_of(name, 0);
        settle(&copy, 'A');
        for (int i = 1; i < 200; i++) {
            rewrite(&copy, (char)('A' + i % 26));
            assert_int_equal(mark_of(copy.path), 'A' + i % 26);
        }
        close(copy.file);
    }
}

static void assert_stores_are_seen(void) {
    FOR_EACH_SIZE(name) {
        struct copy copy = copy_of(name, 0);
        char *bytes = mmap(NULL, copy.size, PROT_READ | PROT_WRITE, MAP_SHARED, copy.file, 0);
        for (int mark = 'A'; mark < 'D'; mark++) {
            settle(&copy, mark);
            bytes[copy.mark_at]++;
            assert_int_equal(mark_of(copy.path), mark + 1);
        }
        munmap(bytes, copy.size);
        close(copy.file);
    }
}

TEST(a_store_through_a_mapping_is_seen) {
    assert_stores_are_seen();
}

TEST(a_store_through_a_mapping_is_seen_in_memory_too) {
    struct statvfs mount;
    if (statvfs("/dev/shm", &mount) != 0 || mount.f_flag & (ST_NOEXEC | ST_RDONLY))
        SKIP("/dev/shm cannot hold modules");
    assert_int_equal(remove_folder(), 0);
    make_folder_in("/dev/shm");
    assert_stores_are_seen();
}

static void store_on_an_overlay(void) {
    assert_int_equal(chdir(folder), 0);
    assert_int_equal(mkdir("lower", 0700) | mkdir("upper", 0700) | mkdir("work", 0700), 0);
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("none", folder, "overlay", 0, "lowerdir=lower,upperdir=upper,workdir=work") != 0)
        _exit(77);
    assert_stores_are_seen();
}

TEST(a_store_through_a_mapping_is_seen_on_an_overlay_too) {
    int status = in_child(store_on_an_overlay);
    if (status == 77)
        SKIP("an overlay cannot be mounted here");
    assert_int_equal(status, 0);
}

TEST(a_replaced_or_removed_file_is_not_served_and_a_live_instance_stays) {
    FOR_EACH_SIZE(name) {
        struct copy old = copy_of(name, 0);
        struct copy new = copy_of(name, 1);
        rewrite(&new, 'B');
        settle(&old, 'A');
        berth_context *live = context_at(old.path);
        assert_int_equal(rename(new.path, old.path), 0);
        assert_int_equal(mark_of(old.path), 'B');
        assert_int_equal(unlink(old.path), 0);
        berth_context *context = NULL;
        assert_ok(berth_context_open(runtime, NULL, &context));
        assert_status(berth_context_load(context, old.path), BERTH_NOT_FOUND);
        unload_and_close(context);
        assert_ok(berth_context_reset(live));
        assert_int_equal(call(live, "mark"), 'A');
        unload_and_close(live);
        close(old.file);
        close(new.file);
    }
}

TEST(other_bytes_under_the_same_name_are_not_mistaken) {
    FOR_EACH_SIZE(name) {
        struct copy copy = copy_of(name, 0);
        char *bytes = mmap(NULL, copy.size, PROT_READ | PROT_WRITE, MAP_PRIVATE, copy.file, 0);
        for (int i = 0; i < 6; i++) {
            berth_context *context = NULL;
            bytes[copy.mark_at] = (char)('A' + i / 2);
            assert_ok(berth_context_open(runtime, NULL, &context));
            assert_ok(berth_context_load_bytes(context, "plugin", bytes, copy.size));
            assert_int_equal(call(context, "mark"), 'A' + i / 2);
            unload_and_close(context);
        }
        munmap(bytes, copy.size);
        close(copy.file);
    }
}

/* It asserts nothing, since a failure would go on with the parent's tests. */
static bool loads_in_child(const char *name) {
    berth_context *context = NULL;
    berth_handle handle = 0;
    if (berth_context_open(runtime, NULL, &context) || berth_context_load(context, fixture(name)) ||
        berth_context_symbol(context, NULL, "next", &handle))
        return false;
    int count = ((int (*)(void))berth_handle_enter(handle))();
    berth_handle_leave(handle);
    berth_handle_close(handle);
    return count == 1 && berth_context_unload(context, 0) == BERTH_OK;
}

/* The parent's images are gone by the time that the child loads. */
TEST(a_forked_child_does_not_depend_on_its_parents_images) {
    FOR_EACH_SIZE(name) {
        int gate[2], status = -1;
        assert_int_equal(mark_of(fixture(name)), 'A');
        assert_int_equal(pipe(gate), 0);
        pid_t child = fork();
        if (child == 0)
            _exit(
                !(read(gate[0], &status, 1) == 1 && loads_in_child(name) && loads_in_child(name)));
        for (int i = 0; i < 4; i++)
            berth_runtime_collect(runtime);
        assert_int_equal(write(gate[1], "", 1), 1);
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
        assert_int_equal(mark_of(fixture(name)), 'A');
        close(gate[0]);
        close(gate[1]);
    }
}

/* As daemons and shells do. */
static void replace_descriptors(int first, int replacement) {
    for (int number = first; number < first + 16; number++)
        if (replacement < 0)
            close(number);
        else
            assert_int_equal(dup2(replacement, number), number);
}

TEST(descriptors_that_the_host_closes_or_replaces_are_left_alone) {
    struct stat status;
    int victim = memfd_create("victim", 0);
    berth_context *live = context_with(sizes[1]);
    for (int round = 0; round < 2; round++) {
        FOR_EACH_SIZE(name)
        assert_int_equal(mark_of(fixture(name)), 'A');
        replace_descriptors(victim + 1, round ? victim : -1);
    }
    FOR_EACH_SIZE(name)
    assert_int_equal(image_of(fixture(name)), image_of(fixture(name)));
    assert_ok(berth_context_reset(live));
    assert_int_equal(call(live, "mark"), 'A');
    unload_and_close(live);
    for (int i = 0; i < 4; i++)
        berth_runtime_collect(runtime);
    for (int number = victim; number <= victim + 16; number++) {
        assert_int_equal(fstat(number, &status), 0);
        assert_int_equal(status.st_size, 0);
        close(number);
    }
}

#define CACHE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        CACHE_TEST(a_changed_link_to_a_folder_moves_the_origin_of_a_cached_file),
        CACHE_TEST(an_image_is_used_again),
        CACHE_TEST(a_cached_image_serves_one_context_at_a_time),
        CACHE_TEST(entries_go_after_a_few_collections_unused),
        CACHE_TEST(closing_the_last_runtime_empties_the_caches),
        CACHE_TEST(the_caches_are_bounded),
        CACHE_TEST(a_runtime_without_a_cache_keeps_nothing),
        CACHE_TEST(a_file_rewritten_at_once_at_the_same_size_is_read_again),
        CACHE_TEST(a_store_through_a_mapping_is_seen),
        CACHE_TEST(a_store_through_a_mapping_is_seen_in_memory_too),
        CACHE_TEST(a_store_through_a_mapping_is_seen_on_an_overlay_too),
        CACHE_TEST(a_replaced_or_removed_file_is_not_served_and_a_live_instance_stays),
        CACHE_TEST(other_bytes_under_the_same_name_are_not_mistaken),
        CACHE_TEST(a_forked_child_does_not_depend_on_its_parents_images),
        CACHE_TEST(descriptors_that_the_host_closes_or_replaces_are_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
