/* Loaders and services that hosts and programs add and remove at run time. */
#include "support.h"

#include <berth_loader.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define PROVIDER "container/provider.so"

static atomic_int closes;
static sem_t entered;
static sem_t may_go_on;
static berth_context *reentered;

static berth_answer open_with_file(berth_setup *setup, void **state) {
    closes = 0;
    *state = (void *)setup->value(setup, "file", 0);
    return BERTH_FOUND;
}

static berth_answer resolve(void *file, berth_request *request) {
    if (strcmp(request->name, "slow") == 0) {
        sem_post(&entered);
        sem_wait(&may_go_on);
    }
    if (strcmp(request->name, "again") == 0)
        berth_context_load(reentered, request->name);
    if (!file || strchr(request->name, '/'))
        return request->decline(request, "not mine");
    return request->offer_path(request, file, "its file");
}

static void count_close(void *state) {
    (void)state;
    closes++;
}

static const berth_loader loader = {sizeof loader, open_with_file, resolve, count_close};

static void add_loader(const char *name, const char *file, uint32_t flags) {
    char key[4200];
    snprintf(key, sizeof key, "file=%s", fixture(file));
    assert_ok(berth_runtime_add_loader(runtime, name, &loader, (const char *[]){key, NULL}, flags));
}

static berth_context *empty_context(void) {
    berth_context *context = NULL;
    assert_ok(berth_context_open(runtime, NULL, &context));
    return context;
}

TEST(a_host_adds_loaders_at_either_end_and_removes_them) {
    add_loader("first", "contexts/counter.so", 0);
    add_loader("last", PROVIDER, BERTH_LOADER_LAST);
    berth_context *context = context_with(PROVIDER);
    assert_ok(berth_context_load(context, "anything"));
    assert_int_equal(call(context, "next"), 1);

    assert_ok(berth_runtime_remove_loader(runtime, "first"));
    assert_int_equal(closes, 1);
    assert_status(berth_context_load(context, "other"), BERTH_EXISTS);
    assert_ok(berth_runtime_remove_loader(runtime, "last"));
    assert_status(berth_context_load(context, "other"), BERTH_NOT_FOUND);
    assert_status(berth_runtime_remove_loader(runtime, "last"), BERTH_NOT_FOUND);
    unload_and_close(context);
}

TEST(a_bad_loader_is_refused) {
    const char *const keys[] = {"flie=x", NULL};
    assert_status(berth_runtime_add_loader(runtime, "path", &loader, NULL, 0), BERTH_EXISTS);
    assert_status(berth_runtime_add_loader(runtime, "x", &loader, NULL, 1U << 9), BERTH_INVALID);
    assert_status(berth_runtime_add_loader(runtime, "x", &(berth_loader){sizeof loader}, NULL, 0),
                  BERTH_INVALID);
    assert_status(berth_runtime_add_loader(runtime, "x", &loader, keys, 0), BERTH_BAD_CONFIG);
    assert_error("unknown key 'flie'; did you mean 'file'?");
    assert_int_equal(closes, 1);
}

static void *load_slowly(void *context) {
    return berth_context_load(context, "slow") == BERTH_OK ? context : NULL;
}

TEST(a_removed_loader_stays_while_a_request_is_inside) {
    pthread_t thread;
    void *result = NULL;
    berth_context *context = empty_context();
    sem_init(&entered, 0, 0);
    sem_init(&may_go_on, 0, 0);
    add_loader("mine", "contexts/counter.so", 0);
    assert_int_equal(pthread_create(&thread, NULL, load_slowly, context), 0);
    sem_wait(&entered);
    assert_ok(berth_runtime_remove_loader(runtime, "mine"));
    assert_int_equal(closes, 0);
    sem_post(&may_go_on);
    pthread_join(thread, &result);
    assert_non_null(result);
    assert_int_equal(closes, 1);
    unload_and_close(context);
}

TEST(a_loader_that_loads_the_name_it_is_resolving_fails) {
    add_loader("mine", "contexts/counter.so", 0);
    berth_context *context = empty_context();
    reentered = empty_context();
    assert_status(berth_context_load(context, "again"), BERTH_LOADER_FAILED);
    assert_error("loader mine asks for again");
    unload_and_close(reentered);
    unload_and_close(context);
}

TEST(a_loader_goes_with_the_context_that_added_it) {
    berth_context *provider = context_with(PROVIDER);
    berth_context *other = empty_context();
    assert_int_equal(call(provider, "provide"), 0);
    assert_status(berth_context_load(other, "absent"), BERTH_NOT_FOUND);
    assert_error("the provider's loader was asked");
    unload_and_close(provider);
    assert_status(berth_context_load(other, "absent"), BERTH_NOT_FOUND);
    assert_null(strstr(berth_error(), "provider"));
    unload_and_close(other);
}

TEST(a_service_holds_its_context_while_another_uses_it) {
    berth_context *provider = context_with(PROVIDER);
    berth_context *user = context_with(PROVIDER);
    berth_context *latecomer = context_with(PROVIDER);
    assert_int_equal(call(provider, "provide"), 0);
    assert_int_equal(call(user, "take"), 42);
    assert_status(berth_context_unload(provider, 0), BERTH_HELD);
    assert_error("uses a service of it");
    assert_int_equal(call(latecomer, "take"), -1);
    unload_and_close(user);
    unload_and_close(provider);
    unload_and_close(latecomer);
}

TEST(a_host_offers_services_under_versioned_names) {
    static const int table = 7;
    assert_status(berth_runtime_add_service(runtime, "answer", &table), BERTH_INVALID);
    assert_status(berth_runtime_add_service(runtime, "app/1", &table), BERTH_EXISTS);
    assert_ok(berth_runtime_add_service(runtime, "answer/1", &table));
    berth_context *context = context_with(PROVIDER);
    assert_int_equal(call(context, "take"), 7);
    unload_and_close(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_host_adds_loaders_at_either_end_and_removes_them),
        RUNTIME_TEST(a_bad_loader_is_refused),
        RUNTIME_TEST(a_removed_loader_stays_while_a_request_is_inside),
        RUNTIME_TEST(a_loader_that_loads_the_name_it_is_resolving_fails),
        RUNTIME_TEST(a_loader_goes_with_the_context_that_added_it),
        RUNTIME_TEST(a_service_holds_its_context_while_another_uses_it),
        RUNTIME_TEST(a_host_offers_services_under_versioned_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
