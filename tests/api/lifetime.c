/* The notes and the gate through which fixtures talk to a test, and helpers that open contexts. The
 * notes lie in shared memory, so that those of a forked child arrive too. */
#include "lifetime.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NOTES_SIZE = 4000,
    CHILD_RETURNED = 100
};

static struct {
    atomic_size_t length;
    char text[NOTES_SIZE];
} * notes;

static sem_t arrivals;
static sem_t gate;
int (*callback)(void);

__attribute__((constructor)) static void share_notes(void) {
    notes = mmap(NULL, sizeof *notes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

int begin_probing(void **state) {
    notes->length = 0;
    sem_init(&arrivals, 0, 0);
    sem_init(&gate, 0, 0);
    return open_runtime(state);
}

void note(const char *word) {
    size_t size = strlen(word) + 1;
    size_t at = atomic_fetch_add(&notes->length, size);
    if (at + size <= NOTES_SIZE)
        *(char *)mempcpy(notes->text + at, word, size - 1) = ' ';
}

const char *take_notes(void) {
    static char copy[NOTES_SIZE];
    size_t length = atomic_exchange(&notes->length, 0);
    snprintf(copy, sizeof copy, "%.*s", length ? (int)length - 1 : 0, notes->text);
    return copy;
}

static void wait_for(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) {
    }
}

void wait_at_gate(void) {
    sem_post(&arrivals);
    wait_for(&gate);
}

void await_arrival(void) {
    wait_for(&arrivals);
}

void open_gate(void) {
    sem_post(&gate);
}

int call_back(void) {
    return callback();
}

void reopen_runtime(berth_runtime_options options) {
    options.size = sizeof options;
    berth_runtime_close(runtime);
    assert_ok(berth_runtime_open(&options, &runtime));
}

berth_context *named_context(const char *name, const char *fixture_name) {
    berth_context *context = NULL;
    assert_ok(berth_context_open(runtime, name, &context));
    if (fixture_name)
        assert_ok(berth_context_load(context, fixture(fixture_name)));
    return context;
}

berth_handle handle_for(berth_context *context, const char *symbol) {
    berth_handle handle = 0;
    assert_ok(berth_context_symbol(context, NULL, symbol, &handle));
    return handle;
}

int invoke(void *function, void *unused) {
    (void)unused;
    return ((int (*)(void))function)();
}

int run_and_unload(const char *fixture_name, const char *argument) {
    berth_context *context = named_context(NULL, NULL);
    const char *argv[] = {"program", argument, NULL};
    int code = -1;
    assert_ok(berth_context_run(context, fixture(fixture_name), argv, NULL, &code));
    unload_and_close(context);
    return code;
}

static berth_status visit_status;

static void *visit(void *handle) {
    visit_status = berth_handle_call((berth_handle)handle, invoke, NULL, NULL);
    berth_handle_close((berth_handle)handle);
    wait_at_gate();
    return NULL;
}

pthread_t visit_and_linger(berth_context *context, const char *function) {
    pthread_t thread;
    void *handle = (void *)handle_for(context, function);
    assert_int_equal(pthread_create(&thread, NULL, visit, handle), 0);
    await_arrival();
    assert_true(visit_status == BERTH_OK || visit_status == BERTH_EXITED);
    return thread;
}

void open_gate_and_join(pthread_t thread) {
    open_gate();
    assert_int_equal(pthread_join(thread, NULL), 0);
}

static void print_holder(const berth_holder *holder, void *stream) {
    fprintf(stream, "%*s%s\n", 2 * (int)holder->depth, "", holder->description);
}

const char *holders_of(berth_context *context) {
    static char text[4096];
    FILE *stream = fmemopen(text, sizeof text, "w");
    text[0] = '\0';
    assert_ok(berth_context_holders(context, print_holder, stream));
    fclose(stream);
    return text;
}

bool is_in_a_module(const void *address) {
    Dl_info info;
    return dladdr(address, &info) != 0;
}

int in_child(void (*function)(void)) {
    int status = 0;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        /* Otherwise a failure would go on with the remaining tests. */
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        signal(SIGSEGV, SIG_DFL);
        alarm(120);
        function();
        _exit(CHILD_RETURNED);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    /* An exit(0) half way would otherwise pass for the function's return. */
    assert_int_not_equal(status, 0);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return code == CHILD_RETURNED ? 0 : code;
}
