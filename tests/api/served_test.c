/* Libraries that a loader serves itself. These are files NAME.txt, whose one symbol is NAME. */
#include "support.h"

#include <berth_loader.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int instances;
static const char *remains;

static int count_instances(void) {
    return instances;
}

static berth_answer resolve(void *state, berth_request *request) {
    (void)state;
    return strstr(request->name, ".txt") ? request->claim(request, request->name, "text")
                                         : BERTH_DECLINED;
}

static berth_answer load(void *state, berth_launch *launch) {
    (void)state;
    if (strstr(launch->path, "needy"))
        return (launch->fail)(launch, "it needs more"), BERTH_DECLINED;
    launch->instance = strdup(basename(launch->path));
    instances++;
    return BERTH_FOUND;
}

static berth_answer symbol(void *state, berth_launch *launch, const char *name, void **address) {
    (void)state;
    if (strcmp(name, "broken") == 0)
        return (launch->fail)(launch, "it is broken");
    *address = (void *)(uintptr_t)count_instances;
    return strncmp(launch->instance, name, strlen(name)) == 0 ? BERTH_FOUND : BERTH_DECLINED;
}

static const char *unload(void *state, berth_launch *launch) {
    (void)state;
    if (!remains && launch->instance) {
        free(launch->instance);
        instances--;
    }
    return remains;
}

static const berth_loader text_loader = {sizeof text_loader, .resolve = resolve, .unload = unload,
                                         .load = load, .symbol = symbol};

static berth_context *context_with_texts(void) {
    berth_context *context = NULL;
    assert_ok(berth_runtime_add_loader(runtime, "text", &text_loader, NULL, 0));
    assert_ok(berth_context_open(runtime, NULL, &context));
    assert_ok(berth_context_load(context, "./one.txt"));
    assert_ok(berth_context_load(context, "./two.txt"));
    return context;
}

static void add_name(const berth_module_info *module, void *names) {
    stpcpy(strchr(names, '\0'), module->name);
}

TEST(its_symbols_have_handles_which_hold_it) {
    berth_context *context = context_with_texts();
    berth_handle handle = 0;
    char names[64] = "";
    assert_int_equal(call(context, "two"), 2);
    assert_ok(berth_context_modules(context, add_name, names));
    assert_string_equal(names, "./one.txt./two.txt");
    assert_status(berth_context_symbol(context, "two.txt", "one", &handle), BERTH_NOT_FOUND);
    assert_status(berth_context_symbol(context, NULL, "broken", &handle), BERTH_BAD_MODULE);
    assert_error("it is broken");
    assert_ok(berth_context_symbol(context, "./one.txt", "one", &handle));
    assert_status(berth_context_reset(context), BERTH_HELD);
    assert_status(berth_context_unload(context, 0), BERTH_HELD);
    assert_int_equal(instances, 2);
    berth_handle_close(handle);
    unload_and_close(context);
    assert_int_equal(instances, 0);
}

TEST(a_second_load_and_a_failed_one_change_nothing) {
    berth_context *context = context_with_texts();
    assert_status(berth_context_load(context, "././one.txt"), BERTH_EXISTS);
    assert_status(berth_context_load(context, "./needy.txt"), BERTH_NOT_FOUND);
    assert_error("it needs more");
    assert_int_equal(call(context, "one"), 2);
    unload_and_close(context);
}

TEST(a_reset_loads_it_again_or_becomes_an_unload) {
    berth_context *context = context_with_texts();
    assert_ok(berth_context_load(context, fixture("functions/signatures.so")));
    assert_int_equal(call(context, "count"), 1);
    assert_ok(berth_context_reset(context));
    assert_int_equal(call(context, "count") + call(context, "two"), 3);
    remains = "a last word";
    assert_status(berth_context_reset(context), BERTH_CLOSED);
    assert_status(berth_context_unload(context, 0), BERTH_HELD);
    assert_error("loader text: a last word");
    remains = NULL;
    unload_and_close(context);
}

TEST(a_loader_of_the_first_release_cannot_claim_a_library) {
    berth_loader old = text_loader;
    berth_context *context = NULL;
    old.size = offsetof(berth_loader, load);
    assert_ok(berth_runtime_add_loader(runtime, "old", &old, NULL, 0));
    assert_ok(berth_context_open(runtime, NULL, &context));
    assert_status(berth_context_load(context, "./one.txt"), BERTH_LOADER_FAILED);
    assert_ok(berth_runtime_remove_loader(runtime, "old"));
    unload_and_close(context);
}

static const char *const files[] = {"one.txt", "two.txt", "needy.txt"};
static char folder[] = "/tmp/berth-served-XXXXXX";

static int make_files(void **state) {
    bool is_made = state && mkdtemp(folder) && chdir(folder) == 0;
    for (size_t i = 0; is_made && i < sizeof files / sizeof *files; i++) {
        FILE *file = fopen(files[i], "we");
        is_made = file && fclose(file) == 0;
    }
    return !is_made;
}

static int remove_files(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        unlink(files[i]);
    return rmdir(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(its_symbols_have_handles_which_hold_it),
        RUNTIME_TEST(a_second_load_and_a_failed_one_change_nothing),
        RUNTIME_TEST(a_reset_loads_it_again_or_becomes_an_unload),
        RUNTIME_TEST(a_loader_of_the_first_release_cannot_claim_a_library),
    };
    return cmocka_run_group_tests(tests, make_files, remove_files);
}
