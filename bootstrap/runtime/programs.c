/* The public functions that run, check and explain programs, through run/program.c. Those by which
 * the host takes a context's services, or asks its code to shut down, are here too. */
#include "base/error.h"
#include "berth_loader.h"
#include "context/context.h"
#include "object/starts.h"
#include "run/explain.h"
#include "run/program.h"
#include "run/run.h"
#include "run/shutdown_signals.h"
#include "services/registry.h"
#include "services/services.h"
#include "services/shutdown.h"

berth_status berth_context_run(berth_context *reference, const char *name, const char *const *argv,
                               const berth_run_options *options, int *exit_code) {
    struct program program;
    int code = 0;
    berth_status status = program_begin(&program, reference, name, options, TO_RUN);
    if (status)
        return status;
    status = program_run(&program, argv, &code);
    if (exit_code && (!status || status == BERTH_CRASHED))
        *exit_code = code;
    return status;
}

void berth_start_again(const char *const *key, const char *const *arguments) {
    start_again(key, arguments);
}

berth_status berth_context_check(berth_context *reference, const char *name,
                                 const berth_run_options *options) {
    struct program program;
    berth_status status = program_begin(&program, reference, name, options, TO_CHECK);
    if (status)
        return status;
    status = program_load(&program);
    program_end(&program);
    return status;
}

berth_status berth_context_explain(berth_context *reference, const char *name,
                                   const berth_run_options *options,
                                   void (*visit)(const berth_resolution *resolution, void *user),
                                   void *user) {
    struct program program;
    berth_status status = visit ? program_begin(&program, reference, name, options, TO_EXPLAIN)
                                : fail(BERTH_INVALID, "berth_context_explain needs a visitor");
    if (status)
        return status;
    status = program_load(&program);
    status = status ? status : program_explain(&program, visit, user);
    program_end(&program);
    return status;
}

berth_status berth_context_resolve(berth_context *reference, const char *name, uint32_t flags,
                                   void (*visit)(const berth_resolution *resolution, void *user),
                                   void *user) {
    if (!name || !*name || !visit ||
        (flags & ~(uint32_t)(BERTH_RESOLVE_PROGRAM | BERTH_RESOLVE_DEPENDENCIES)))
        return fail(BERTH_INVALID, "berth_context_resolve needs a name, a visitor and known flags");
    berth_status status = context_admit(reference);
    if (status)
        return status;
    status = (flags & BERTH_RESOLVE_DEPENDENCIES ? tree_explain : name_explain)(
        reference->context, name,
        flags & BERTH_RESOLVE_PROGRAM ? BERTH_REQUEST_PROGRAM : BERTH_REQUEST_LIBRARY, visit, user);
    context_leave(reference->context);
    return status;
}

const void *berth_context_service(berth_context *reference, const char *name, uint32_t flags) {
    if (context_admit(reference))
        return NULL;
    struct context *context = reference->context;
    bool is_ready = !(flags & BERTH_RUN_SIGNALS) || services_if_made(context) ||
                    shutdown_signals_begin(context);
    const void *table = is_ready ? service_for_context(context, name) : NULL;
    context_leave(context);
    return table;
}

int berth_context_has_services(berth_context *reference) {
    if (!reference || !context_enter(reference->context))
        return 0;
    bool has_some = services_if_made(reference->context) != NULL;
    context_leave(reference->context);
    return has_some;
}

void berth_context_request_shutdown(berth_context *reference) {
    if (!reference || !context_enter(reference->context))
        return;
    struct services *services = services_of(reference->context);
    if (services) {
        shutdown_flag(services);
        announce(services, &services->stopping);
    }
    context_leave(reference->context);
}
