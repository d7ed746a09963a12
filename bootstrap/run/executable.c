/* Does what exec and ld.so would do before the constructors: it sets the environment and the
 * process's name, and fills the executable's COPY relocations. */
#include "executable.h"

#include "base/error.h"
#include "base/list.h"
#include "base/text.h"
#include "contain/kernel/descriptors.h"
#include "contain/libc/copy.h"
#include "contain/libc/streams.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "float_state.h"
#include "hooks/common/self_path.h"
#include "image/copies.h"
#include "image/initializers.h"
#include "image/module.h"
#include "signals/catchers.h"
#include "signals/state.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>
static berth_status install_copies(struct module *module) {
    struct list scope = {0};
    berth_status status = module_add_closure(&scope, module) ? BERTH_OK : fail_memory();
    if (!status)
        status = module->context->libc ? copies_fill(&scope, module->context->libc, libc_symbol)
                                       : copies_install(&scope);
    list_free(&scope);
    return status;
}

void program_begin_contained(struct context *context, struct arguments arguments) {
    *(char **)libc_variable_of(context, "program_invocation_name") = arguments.words[0];
    *(char **)libc_variable_of(context, "program_invocation_short_name") =
        basename(arguments.words[0]);
    own_streams_begin_run(context);
}

/* The context inherits what an exec would pass on: the signal mask, an ignored SIGCHLD, and the
 * descriptors that are not close-on-exec. */
static berth_status begin_contained(struct module *module, char **environment, const char *name) {
    struct context *context = module->context;
    struct member *member = member_of(context);
    if (!member)
        return fail_memory();
    *(char ***)libc_symbol(context->libc, "environ", NULL) = environment;
    snprintf(member->name, sizeof member->name, "%s", name);
    context->members.outside_mask = real_mask_set(SIG_BLOCK, 0) & ~signal_bit(STOP_SIGNAL);
    context->members.floats = FLOAT_STATE_INITIAL;
    context->members.has_floats = true;
    if (catcher_host_ignores(SIGCHLD))
        signal_action(context, SIGCHLD)->handler = SIG_IGN;
    descriptors_hide_hosts(context);
    berth_status status = install_copies(module);
    if (!status)
        libc_bind_to(context, module);
    /* Nothing would clear the executable's copy of this variable when a thread starts, so it is
     * false from the beginning. */
    if (libc_variable_of(context, "__libc_single_threaded"))
        *(char *)libc_variable_of(context, "__libc_single_threaded") = false;
    return status;
}

berth_status executable_begin(struct module *module, struct arguments arguments,
                              const char *started_as) {
    char **environment = arguments.words + arguments.count + 1;
    module->context->construction.started_as = text_intern(started_as);
    if (module->context->containment)
        return begin_contained(module, environment, basename(started_as));
    environ = environment;
    prctl(PR_SET_NAME, basename(started_as));
    self_set_executable(module_path(module));
    return install_copies(module);
}
