#include "getopt.h"

#include "base/lock.h"
#include "base/macros.h"
#include "context/context.h"
#include "context/resource.h"
#include "glibc/getopt_state.h"
#include "image/copies.h"
#include "image/hook.h"
#include "image/module.h"

#include <getopt.h>
#include <stdatomic.h>
#include <unistd.h>

int posix_getopt(int argc, char *const *argv, const char *options) __asm__("__posix_getopt");

typedef int (*getopt_function)(int, char *const *, const char *);

/* The host's optind, and the value that contexts have left in its place. */
static atomic_int host_index = 1;
static atomic_int left_index;

/* Whether the context has called getopt since its run began. */
static atomic_bool *has_begun(struct context *context) {
    return resource_use(context, &getopt_resource);
}

/* An optind of 0 makes getopt forget the rest. */
static void start_over(getopt_function function, const char *options) {
    int *index = libc_variable(&optind);
    int saved = *index;
    *index = 0;
    function(1, (char *[]){"", NULL}, options);
    *index = saved;
}

/* Runs on several threads may end in any order, so the last restores what the first has found. */
static unsigned runs;
static struct option_state outermost;

struct option_state options_begin(struct context *context) {
    struct option_state host = {optind, opterr, optopt, optarg,
                                getopt_state_exchange((struct option_place){{0}})};
    optind = opterr = 1;
    optopt = '?';
    optarg = NULL;
    *has_begun(context) = false;
    lock();
    if (runs++ == 0)
        outermost = host;
    unlock();
    return host;
}

static void restore(struct option_state host) {
    start_over(getopt, "");
    getopt_state_exchange(host.place);
    optind = host.index;
    opterr = host.report;
    optopt = host.unknown;
    optarg = host.argument;
    left_index = 0;
}

void options_end(struct option_state host) {
    lock();
    if (--runs == 0)
        host = outermost;
    unlock();
    restore(host);
}

/* For calls outside a run. If the host has moved optind since, the state is its own. */
static void undo_options(struct context *context) {
    (void)context;
    if (left_index && optind == left_index)
        restore((struct option_state){host_index, opterr, optopt, NULL, {{0}}});
}

const struct resource getopt_resource = {RESOURCE_STATE(atomic_bool), .undo = undo_options};

static void before_call(struct context *context, getopt_function function, const char *options) {
    if (atomic_exchange(has_begun(context), true))
        return;
    if (optind != left_index)
        host_index = optind;
    start_over(function, options);
}

static int after_call(int result) {
    left_index = optind;
    return result;
}

static int hook_getopt(const struct module *caller, int argc, char *const *argv,
                       const char *options) {
    before_call(caller->context, getopt, options);
    return after_call(getopt(argc, argv, options));
}

static int hook_posix_getopt(const struct module *caller, int argc, char *const *argv,
                             const char *options) {
    before_call(caller->context, posix_getopt, options);
    return after_call(posix_getopt(argc, argv, options));
}

static int hook_getopt_long(const struct module *caller, int argc, char *const *argv,
                            const char *options, const struct option *names, int *index) {
    before_call(caller->context, getopt, options);
    return after_call(getopt_long(argc, argv, options, names, index));
}

static int hook_getopt_long_only(const struct module *caller, int argc, char *const *argv,
                                 const char *options, const struct option *names, int *index) {
    before_call(caller->context, getopt, options);
    return after_call(getopt_long_only(argc, argv, options, names, index));
}

#define PARSER(symbol, handler)                                                                    \
    { (symbol), (any_function)(handler), HOOK_CALLER_FIRST, TRAIT_PARSES_OPTIONS }

void getopt_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        PARSER("getopt", hook_getopt),
        PARSER("__posix_getopt", hook_posix_getopt),
        PARSER("getopt_long", hook_getopt_long),
        PARSER("getopt_long_only", hook_getopt_long_only),
    };
    hooks_add(table, rows, COUNT(rows));
}
