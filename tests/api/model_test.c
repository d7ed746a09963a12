/* Random loads, calls, imports, closes and unloads, against a model of who holds whom. */
#include "lifetime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CONTEXTS = 6,
    HANDLES = 10,
    STEPS = 1500,
    SEEDS = 20
};

/* Context i may load the module "m<i>", which is a counter, and import the others'. */
static struct model {
    berth_context *reference;
    berth_state state;
    int count;
    bool loaded;
    bool imports[CONTEXTS];
} contexts[CONTEXTS];

static struct model_handle {
    berth_handle value;
    int context; /* that it holds */
    int counter; /* whose module it leads to */
    bool open;
    int entered;
} handles[HANDLES];

static char counter_bytes[1 << 20];
static size_t counter_size;
static unsigned seed;
static unsigned outcomes; /* a bit for each status that has come up */

static int pick(int choices) {
    return rand_r(&seed) % choices;
}

static const char *module_of(int context) {
    return (const char *[CONTEXTS]){"m0", "m1", "m2", "m3", "m4", "m5"}[context];
}

#define expect(call, expected) (outcomes |= 1U << (expected), assert_status(call, expected))

static bool is_open(int i) {
    return contexts[i].state == BERTH_STATE_OPEN;
}

static bool is_released(const struct model_handle *handle) {
    return !handle->open && !handle->entered;
}

static int direct_holders(int i) {
    int count = 0;
    for (int h = 0; h < HANDLES; h++)
        count += !is_released(&handles[h]) && handles[h].context == i;
    for (int other = 0; other < CONTEXTS; other++)
        count += contexts[other].imports[i];
    return count;
}

static bool depends_on(int i, int provider) {
    bool depends = i == provider;
    for (int next = 0; next < CONTEXTS; next++)
        depends = depends || (contexts[i].imports[next] && depends_on(next, provider));
    return depends;
}

/* A context that goes takes along the providers that waited only for it. */
static void model_finish_alone(int i) {
    if (contexts[i].state != BERTH_STATE_UNLOADING || direct_holders(i))
        return;
    contexts[i].state = BERTH_STATE_GONE;
    for (int provider = 0; provider < CONTEXTS; provider++)
        if (contexts[i].imports[provider]) {
            contexts[i].imports[provider] = false;
            model_finish_alone(provider);
        }
}

static void model_finish(int i) {
    for (int other = 0; other < CONTEXTS; other++)
        if (contexts[i].state == BERTH_STATE_UNLOADING && contexts[other].imports[i])
            model_finish(other);
    model_finish_alone(i);
}

static void reopen(int i) {
    if (contexts[i].state != BERTH_STATE_GONE)
        return;
    berth_context_close(contexts[i].reference);
    contexts[i] = (struct model){.reference = named_context(module_of(i), NULL)};
}

static void load(int i) {
    berth_status expected = !is_open(i)          ? BERTH_CLOSED
                            : contexts[i].loaded ? BERTH_EXISTS
                                                 : BERTH_OK;
    expect(
        berth_context_load_bytes(contexts[i].reference, module_of(i), counter_bytes, counter_size),
        expected);
    contexts[i].loaded |= expected == BERTH_OK;
}

static berth_status import_outcome(int i, int provider) {
    if (i == provider)
        return BERTH_CYCLE;
    if (!is_open(i) || !is_open(provider))
        return BERTH_CLOSED;
    if (!contexts[provider].loaded)
        return BERTH_NOT_FOUND;
    if (contexts[i].imports[provider])
        return BERTH_EXISTS;
    return depends_on(provider, i) ? BERTH_CYCLE : BERTH_OK;
}

static void import(int i) {
    int provider = pick(CONTEXTS);
    berth_status expected = import_outcome(i, provider);
    expect(berth_context_import(contexts[i].reference, contexts[provider].reference,
                                module_of(provider)),
           expected);
    contexts[i].imports[provider] |= expected == BERTH_OK;
}

static void take_handle(int i) {
    struct model_handle *handle = &handles[pick(HANDLES)];
    int counter = pick(2) ? i : pick(CONTEXTS);
    bool present = counter == i ? contexts[i].loaded : contexts[i].imports[counter];
    berth_status expected = !is_open(i) ? BERTH_CLOSED : present ? BERTH_OK : BERTH_NOT_FOUND;
    berth_handle value = 0;
    if (!is_released(handle))
        return;
    expect(berth_context_symbol(contexts[i].reference, module_of(counter), "next", &value),
           expected);
    if (expected == BERTH_OK)
        *handle = (struct model_handle){value, i, counter, true, 0};
}

static void use_handle(int choice) {
    struct model_handle *handle = &handles[pick(HANDLES)];
    int result = 0;
    if (choice == 0) {
        berth_handle_close(handle->value);
        handle->open = false;
    } else if (choice == 1) {
        assert_int_equal(berth_handle_enter(handle->value) != NULL, handle->open);
        handle->entered += handle->open;
    } else if (handle->entered) {
        berth_handle_leave(handle->value);
        handle->entered--;
    } else {
        expect(berth_handle_call(handle->value, invoke, NULL, &result),
               handle->open ? BERTH_OK : BERTH_CLOSED);
        assert_int_equal(result, handle->open ? ++contexts[handle->counter].count : 0);
    }
}

static void unload(int i) {
    if (is_open(i))
        contexts[i].state = BERTH_STATE_UNLOADING;
    model_finish(i);
    expect(berth_context_unload(contexts[i].reference, 0),
           contexts[i].state == BERTH_STATE_GONE ? BERTH_OK : BERTH_HELD);
}

static void collect(int unused) {
    (void)unused;
    berth_runtime_collect(runtime);
    for (int i = 0; i < CONTEXTS; i++)
        model_finish(i);
}

static void count_direct(const berth_holder *holder, void *count) {
    *(int *)count += holder->depth == 0;
}

static void assert_agreement(void) {
    for (int i = 0; i < CONTEXTS; i++) {
        int count = 0;
        assert_int_equal(berth_context_state(contexts[i].reference), contexts[i].state);
        assert_ok(berth_context_holders(contexts[i].reference, count_direct, &count));
        assert_int_equal(count, direct_holders(i));
    }
}

static void let_all_go(void) {
    for (int h = 0; h < HANDLES; h++) {
        berth_handle_close(handles[h].value);
        while (handles[h].entered--)
            berth_handle_leave(handles[h].value);
    }
    for (int i = 0; i < CONTEXTS; i++)
        berth_context_unload(contexts[i].reference, 0);
    for (int i = 0; i < CONTEXTS; i++) {
        assert_int_equal(berth_context_state(contexts[i].reference), BERTH_STATE_GONE);
        berth_context_close(contexts[i].reference);
    }
}

static void play(void) {
    static void (*const moves[])(int) = {
        reopen,      reopen,     load,       load,       import,     import, take_handle,
        take_handle, use_handle, use_handle, use_handle, use_handle, unload, collect};
    memset(handles, 0, sizeof handles);
    for (int i = 0; i < CONTEXTS; i++)
        contexts[i] = (struct model){.reference = named_context(module_of(i), NULL)};
    for (int step = 0; step < STEPS; step++) {
        void (*move)(int) = moves[pick(sizeof moves / sizeof *moves)];
        move(pick(move == use_handle ? 4 : CONTEXTS));
        assert_agreement();
    }
    let_all_go();
}

TEST(berth_agrees_with_the_model) {
    FILE *file = fopen(fixture("lifetime/nameless.so"), "re");
    counter_size = fread(counter_bytes, 1, sizeof counter_bytes, file);
    fclose(file);
    for (unsigned game = 1; game <= SEEDS; game++) {
        seed = game;
        play();
    }
    assert_int_equal(outcomes, 1 << BERTH_OK | 1 << BERTH_HELD | 1 << BERTH_NOT_FOUND |
                                   1 << BERTH_EXISTS | 1 << BERTH_CLOSED | 1 << BERTH_CYCLE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROBED_TEST(berth_agrees_with_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
