/* An executable takes the process for its own. This gives it the state that a new process has,
 * and gives the host its own back afterwards. */
#include "executable.h"

#include "base/error.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/text.h"
#include "context/context.h"
#include "context/resource.h"
#include "context/threads.h"
#include "float_state.h"
#include "glibc/getopt_state.h"
#include "glibc/standard_streams.h"
#include "glibc/streams.h"
#include "hooks/common/lent_descriptors.h"
#include "hooks/common/self_path.h"
#include "hooks/executable/time_zone.h"
#include "hooks/getopt.h"
#include "image/copies.h"
#include "image/initializers.h"
#include "image/module.h"

#include <error.h>
#include <fcntl.h>
#include <libintl.h>
#include <locale.h>
#include <obstack.h>
#include <regex.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static atomic_flag claimed = ATOMIC_FLAG_INIT;

/* libc's variables that programs set. */
struct variables {
    void (*print_name)(void);
    void (*obstack_failed)(void);
    int obstack_status;
    int one_error_per_line;
    unsigned error_count;
    reg_syntax_t regex_syntax;
};

static struct {
    char **environment; /* stays as the host's afterwards */
    char *locale;
    char *text_domain;
    locale_t thread_locale;
    char thread_name[16];
    mode_t mask;
    struct rlimit limits[RLIMIT_NLIMITS];
    struct option_state options;
    struct variables variables;
} host;

bool executable_claim_process(void) {
    return !atomic_flag_test_and_set(&claimed);
}

void executable_release_process(void) {
    atomic_flag_clear(&claimed);
}

static struct variables exchange_variables(struct variables next) {
    struct variables previous = {error_print_progname, obstack_alloc_failed_handler,
                                 obstack_exit_failure, error_one_per_line,
                                 error_message_count,  re_syntax_options};
    error_print_progname = next.print_name;
    obstack_alloc_failed_handler = next.obstack_failed;
    obstack_exit_failure = next.obstack_status;
    error_one_per_line = next.one_error_per_line;
    error_message_count = next.error_count;
    re_syntax_options = next.regex_syntax;
    return previous;
}

/* The host's array may be libc's, which the program's first setenv would free. */
static bool detach_host_environment(void) {
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **copy = calloc(count + 1, sizeof *copy);
    if (!copy)
        return false;
    for (size_t i = 0; i < count; i++)
        copy[i] = environ[i];
    environ = copy;
    free(host.environment);
    host.environment = copy;
    return true;
}

static void forget_host(void) {
    free(host.locale);
    free(host.text_domain);
}

static berth_status remember_host(void) {
    if (!standard_streams_can_be_lent() || !getopt_state_is_known())
        return fail(BERTH_SYSTEM,
                    "cannot lend the process to an executable: this glibc keeps its streams or "
                    "getopt's state in a way that berth does not know; run it as a process");
    host.locale = strdup(setlocale(LC_ALL, NULL));
    host.text_domain = strdup(textdomain(NULL));
    host.mask = umask(S_IRWXG | S_IRWXO);
    umask(host.mask);
    prctl(PR_GET_NAME, host.thread_name);
    for (unsigned i = 0; i < COUNT(host.limits); i++)
        getrlimit(i, &host.limits[i]);
    berth_status status = host.locale && host.text_domain && detach_host_environment()
                              ? descriptors_lend()
                              : fail_memory();
    if (status)
        forget_host();
    return status;
}

static void start_afresh(struct context *context) {
    streams_flush(); /* or a forked child would write the host's pending output again */
    standard_streams_lend();
    host.thread_locale = uselocale(LC_GLOBAL_LOCALE);
    setlocale(LC_ALL, "C");
    textdomain("messages");
    float_state_restore(FLOAT_STATE_INITIAL);
    host.options = options_begin(context);
    host.variables = exchange_variables((struct variables){
        .obstack_failed = obstack_alloc_failed_handler, .obstack_status = EXIT_FAILURE});
}

/* A hard limit that the program has lowered may be beyond the host's right to raise. */
static void restore_limit(unsigned resource, struct rlimit wanted) {
    struct rlimit now;
    if (getrlimit(resource, &now) != 0 || memcmp(&now, &wanted, sizeof now) == 0 ||
        setrlimit(resource, &wanted) == 0)
        return;
    now.rlim_cur = wanted.rlim_cur < now.rlim_max ? wanted.rlim_cur : now.rlim_max;
    setrlimit(resource, &now);
}

static void restore_host(bool abrupt) {
    for (unsigned i = 0; i < COUNT(host.limits); i++)
        restore_limit(i, host.limits[i]);
    standard_streams_take_back(abrupt);
    descriptors_take_back();
    environ = host.environment;
    tzset();
    uselocale(host.thread_locale);
    setlocale(LC_ALL, host.locale);
    textdomain(host.text_domain);
    options_end(host.options);
    exchange_variables(host.variables);
    prctl(PR_SET_NAME, host.thread_name);
    umask(host.mask);
    forget_host();
}

static berth_status install_copies(struct module *module) {
    struct list scope = {0};
    berth_status status =
        module_add_closure(&scope, module) ? copies_install(&scope) : fail_memory();
    list_free(&scope);
    return status;
}

berth_status executable_begin(struct module *module, struct arguments arguments,
                              const char *started_as, bool final) {
    berth_status status = final ? BERTH_OK : remember_host();
    if (status)
        return status;
    if (!final)
        start_afresh(module->context);
    environ = arguments.words + arguments.count + 1;
    if ((status = install_copies(module))) {
        if (!final)
            restore_host(false);
        return status;
    }
    prctl(PR_SET_NAME, basename(started_as));
    time_zone_forget();
    self_set_executable(module_path(module), text_intern(started_as));
    return BERTH_OK;
}

/* Threads that are left may be using the program's descriptors. */
void executable_end(struct context *context, bool abrupt) {
    resources_quiet(context);
    if (!context_has_threads(context))
        descriptors_close_own(abrupt);
    self_set_executable(NULL, NULL);
    copies_remove();
    restore_host(abrupt);
}
