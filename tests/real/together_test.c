/* Three instances of a library work at once, crash, and are restored. Each then does again what it
 * did after its checkpoint. */
#include "../api/contained.h"

#include <stdio.h>
#include <string.h>

enum {
    AT_ONCE = 3
};

struct instance {
    berth_context *context;
    int answers[2]; /* before the crash, and after the restore */
    berth_status status;
    berth_status crash;
};

static berth_status live(struct instance *own) {
    berth_status status = try_call(own->context, "work", NULL, NULL);
    if (status || (status = berth_context_checkpoint(own->context)) ||
        (status = try_call(own->context, "work", NULL, &own->answers[0])))
        return status;
    own->crash = try_call(own->context, "aborts", NULL, NULL);
    status = berth_context_restore(own->context);
    return status ? status : try_call(own->context, "work", NULL, &own->answers[1]);
}

static void *live_and_tell(void *instance) {
    if ((((struct instance *)instance)->status = live(instance)))
        printf("# %s\n", berth_error());
    return NULL;
}

static void try_library(void **state) {
    struct instance instances[AT_ONCE] = {0};
    pthread_t threads[AT_ONCE];
    for (int i = 0; i < AT_ONCE; i++) {
        instances[i].context = contained_with(fixture("contained/faulty.so"), 0);
        assert_ok(
            berth_context_load_with(instances[i].context, fixture(*state), BERTH_LOAD_GLOBAL));
    }
    for (int i = 0; i < AT_ONCE; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, live_and_tell, &instances[i]), 0);
    for (int i = 0; i < AT_ONCE; i++)
        pthread_join(threads[i], NULL);
    for (const struct instance *each = instances; each < instances + AT_ONCE; each++) {
        assert_ok(each->status);
        assert_int_equal(each->crash, BERTH_CRASHED);
        assert_true(each->answers[0] > 0);
        assert_int_equal(each->answers[0], instances->answers[0]);
        assert_int_equal(each->answers[1], each->answers[0]);
        assert_ok(berth_context_terminate(each->context, 60000));
        berth_context_close(each->context);
    }
    assert_host_works();
}

#define LIBRARY(name, path)                                                                        \
    { name, try_library, open_runtime, close_runtime, path }

int main(void) {
    const struct CMUnitTest tests[] = {LIBRARY("SQLite", "../real/tables.so"),
                                       LIBRARY("Go", "../real/routines.so"),
                                       LIBRARY("CPython with numpy", "../real/python.so")};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
