/* What the cmocka programs share. Only the test's own thread may use what asserts. */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <berth.h>
#include <cmocka.h>

/* The runtime of a test that is listed with RUNTIME_TEST. It reads no settings. */
extern berth_runtime *runtime;
int open_runtime(void **state);
int close_runtime(void **state);
#define RUNTIME_TEST(test) cmocka_unit_test_setup_teardown(test, open_runtime, close_runtime)

/* Declares a test that does not use cmocka's state. */
#define TEST(name) static void name(void **state __attribute__((unused)))

#define SKIP(reason) (printf("# skipped: %s\n", reason), skip())

/* As `uname -m` has it. */
bool is_processor(const char *name);
/* How often to repeat something: so often, or in an emulated machine a twentieth of that. */
int repeats(int natively);

/* These show berth_error() when they fail. */
#define assert_ok(call) assert_status(call, BERTH_OK)
#define assert_status(call, expected) check_status(call, expected, __FILE__, __LINE__)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
#define assert_error(part) assert_contains(berth_error(), part)
void check_status(berth_status actual, berth_status expected, const char *file, int line);
void check_contains(const char *text, const char *part, const char *file, int line);

/* The full path of a built fixture, such as "contexts/counter.so". Valid for this thread's next
 * seven calls. */
const char *fixture(const char *name);

/* A new anonymous context of `runtime` with that fixture loaded. */
berth_context *context_with(const char *fixture_name);

/* A symbol's address, with no handle left open for it. */
void *address_of(berth_context *context, const char *symbol);

/* Calls `int function(void)` through a handle. */
int call(berth_context *context, const char *function);

/* Unloads, asserts that the context is gone, and closes the reference. */
void unload_and_close(berth_context *context);

/* How many of the process's mappings have `part` in their line; "" counts all. */
int count_mappings(const char *part);
int count_descriptors(void);

#endif
