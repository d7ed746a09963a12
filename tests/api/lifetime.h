/* The test's side of probe.h, and what else the tests of lifetime share. */
#ifndef LIFETIME_H
#define LIFETIME_H

#include "probe.h"
#include "support.h"

#include <pthread.h>

/* A RUNTIME_TEST that begins with no notes. */
int begin_probing(void **state);
#define PROBED_TEST(test) cmocka_unit_test_setup_teardown(test, begin_probing, close_runtime)

/* The words since the last call, with spaces between them. */
const char *take_notes(void);
#define assert_notes(expected) assert_string_equal(take_notes(), expected)

/* Waits until one more thread stands at the gate. */
void await_arrival(void);
/* Lets one thread through. */
void open_gate(void);
extern int (*callback)(void);

/* Replaces `runtime`. */
void reopen_runtime(berth_runtime_options options);
berth_context *named_context(const char *name, const char *fixture_name);
berth_handle handle_for(berth_context *context, const char *symbol);
/* For berth_handle_call, on an `int function(void)`. */
int invoke(void *function, void *unused);
/* Runs a fixture in a new context, unloads that, and gives the exit code. */
int run_and_unload(const char *fixture_name, const char *argument);

/* A thread of the host's that calls `int function(void)` through a handle, closes that, and waits
 * at the gate. It stands there on return. */
pthread_t visit_and_linger(berth_context *context, const char *function);
void open_gate_and_join(pthread_t thread);

/* One line for each holder, indented by its depth. Valid until the next call. */
const char *holders_of(berth_context *context);
#define assert_held(context, part)                                                                 \
    (assert_status(berth_context_unload(context, 0), BERTH_HELD), assert_error(part))

bool is_in_a_module(const void *address);
/* Calls the function in a forked child. Gives 0 if it returns, its exit code, which must not be 0,
 * or 128 plus its signal. */
int in_child(void (*function)(void));

#endif
