/* The tables of all hook families and all resources. The layers that walk them may not import the
 * later layers that define their rows, so the tables lie here and are handed down. A new family or
 * resource needs a row in this file. */
#include "wiring.h"

#include "base/macros.h"
#include "base/process.h"
#include "contain/checkpoint/checkpoint.h"
#include "contain/containment.h"
#include "contain/heap/mappings.h"
#include "contain/kernel/children.h"
#include "contain/kernel/descriptor_calls.h"
#include "contain/kernel/folder.h"
#include "contain/kernel/gates.h"
#include "contain/kernel/kept_descriptors.h"
#include "contain/kernel/settings.h"
#include "contain/kernel/sites.h"
#include "contain/libc/allocation.h"
#include "contain/libc/copy.h"
#include "contain/libc/environment.h"
#include "contain/libc/module_list.h"
#include "contain/libc/own_threads.h"
#include "contain/libc/shared_frees.h"
#include "contain/libc/shared_state.h"
#include "contain/libc/streams.h"
#include "contain/libc/thread_calls.h"
#include "contain/libc/thread_data.h"
#include "contain/stop/crashes.h"
#include "contain/stop/stopping.h"
#include "context/process_exit.h"
#include "context/resource.h"
#include "contexts_service.h"
#include "ffi_calls.h"
#include "fork.h"
#include "hooks/argp.h"
#include "hooks/async.h"
#include "hooks/common/record_locks.h"
#include "hooks/dl.h"
#include "hooks/exec.h"
#include "hooks/executable/self.h"
#include "hooks/executable/start.h"
#include "hooks/exit.h"
#include "hooks/file_locks.h"
#include "hooks/fork.h"
#include "hooks/getopt.h"
#include "hooks/keys.h"
#include "hooks/messages.h"
#include "hooks/printf.h"
#include "hooks/profile.h"
#include "hooks/random.h"
#include "hooks/registries.h"
#include "hooks/static_results.h"
#include "hooks/streams.h"
#include "hooks/threads.h"
#include "hooks/variables.h"
#include "image/hook.h"
#include "resolve/folders.h"
#include "resolve/library_path.h"
#include "run/arguments.h"
#include "run/launch.h"
#include "run/run.h"
#include "run/shutdown_signals.h"
#include "services/registry.h"
#include "signals/action_hooks.h"
#include "signals/courier.h"
#include "signals/layer_actions.h"
#include "signals/mailbox.h"
#include "signals/mask_hooks.h"
#include "signals/notifications.h"
#include "signals/outside.h"
#include "signals/stack_hooks.h"
#include "signals/state.h"
#include "signals/timer_hooks.h"
#include "signals/timers.h"

#include <pthread.h>

static void own_hooks(struct hook_table *table) {
    const struct hook rows[] = {WITH_CALLER("berth_service", service_for_module)};
    hooks_add(table, rows, COUNT(rows));
}

static void protection_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WATCHED("mprotect", TRAIT_PROTECTS_MEMORY),
        WATCHED("pkey_mprotect", TRAIT_PROTECTS_MEMORY),
    };
    hooks_add(table, rows, COUNT(rows));
}

/* The hooks of an ordinary context. */
static hook_family *const families[] = {
    own_hooks,
    argp_hooks,
    async_hooks,
    auxiliary_hooks,
    dl_hooks,
    exec_hooks,
    exit_hooks,
    file_lock_hooks,
    fork_hooks,
    getopt_hooks,
    key_hooks,
    message_hooks,
    ordinary_exit_hooks,
    ordinary_thread_hooks,
    printf_hooks,
    profile_hooks,
    protection_hooks,
    random_hooks,
    registry_hooks,
    self_hooks,
    signal_hooks,
    signal_mask_hooks,
    signal_stack_hooks,
    start_hooks,
    static_result_hooks,
    stream_hooks,
    thread_hooks,
    timer_hooks,
    variable_hooks,
};

/* The hooks of a contained context. It has its own libc, so it needs hooks only for what must exist
 * once in the whole process. */
static hook_family *const contained_families[] = {
    own_hooks,   allocation_hooks,  auxiliary_hooks,   contained_stream_hooks, dl_hooks,
    exit_hooks,  fork_hooks,        key_hooks,         module_list_hooks,      shared_state_hooks,
    start_hooks, thread_call_hooks, thread_data_hooks, thread_hooks,
};

/* Each step of an unload, a reset or a restore goes through the resources in this order. */
static const struct resource *const resources[] = {
    /* Checkpoints go first, since they keep the other resources from releasing what was saved. */
    &checkpoint_resource,
    &thread_ending_resource,
    &own_thread_resource,
    /* Sources of signals go before the signals' actions. Otherwise a late signal might meet its
     * default action. */
    &timer_resource,
    &own_timer_resource,
    &courier_resource,
    &outside_resource,
    &mailbox_resource,
    &profile_resource,
    &queue_resource,
    &notification_resource,
    /* Streams go before the resources that a stream's own functions may use during the flush. */
    &stream_resource,
    &signal_layer_resource,
    &signal_state_resource,
    &key_resource,
    &argp_resource,
    &fork_resource,
    &getopt_resource,
    &printf_resource,
    &random_resource,
    &registry_resource,
    &static_result_resource,
    &variable_resource,
    &record_lock_resource,
    &children_resource,
    &setting_resource,
    &kernel_object_resource,
    &current_folder_resource,
    &descriptor_resource,
    &launch_resource,
    &child_resource,
    &service_resource,
    &shutdown_signal_resource,
    &argument_resource,
    &run_resource,
    &folder_resource,
    &ffi_call_resource,
    &library_path_resource,
    &gate_resource,
    &site_resource,
    &shared_library_resource,
    &own_stream_resource,
    &unwind_table_resource,
    &crash_resource,
    &member_resource,
    /* A contained context's memory goes last, since any resource above may point into it. */
    &libc_resource,
    &mapping_resource,
    /* This is last for its `linked` step, which runs the context's code. That code needs all of the
     * resources above. */
    &environment_resource,
};

static void prepare_process(void) {
    record_process();
    resources_install(resources, COUNT(resources));
    hooks_install(false, families, COUNT(families));
    hooks_install(true, contained_families, COUNT(contained_families));
    watch_for_fork();
    watch_for_process_exit();
}

void wire_process(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_process);
}
