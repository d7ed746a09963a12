/* The public functions that add folders, modules and imports to a context. Each checks its
 * arguments, and stays entered in the context while a lower layer does the work. */
#include "base/error.h"
#include "context/context.h"
#include "context/imports.h"
#include "resolve/folders.h"
#include "resolve/plan.h"
#include "run/served.h"

berth_status berth_context_add_path(berth_context *reference, const char *folder) {
    if (!folder || !*folder)
        return fail(BERTH_INVALID, "berth_context_add_path needs a folder");
    berth_status status = context_admit(reference);
    if (status)
        return status;
    status = context_add_folder(reference->context, folder);
    context_leave(reference->context);
    return status;
}

static berth_status load(berth_context *reference, struct load_options options, uint32_t flags) {
    if (!options.name || !*options.name)
        return fail(BERTH_INVALID, "a load needs a name");
    berth_status status = context_admit(reference);
    if (status)
        return status;
    status = load_for_host(reference->context, options, flags);
    context_leave(reference->context);
    return status;
}

berth_status berth_context_load_with(berth_context *reference, const char *name_or_path,
                                     uint32_t flags) {
    if (flags & ~(uint32_t)(BERTH_LOAD_GLOBAL | BERTH_LOAD_LAZY | BERTH_LOAD_HOST_FIRST))
        return fail(BERTH_INVALID, "berth_context_load_with was given unknown flags");
    return load(reference, (struct load_options){.name = name_or_path}, flags);
}

berth_status berth_context_load(berth_context *reference, const char *name_or_path) {
    return berth_context_load_with(reference, name_or_path, 0);
}

berth_status berth_context_load_bytes(berth_context *reference, const char *name, const void *bytes,
                                      size_t size) {
    if (!bytes)
        return fail(BERTH_INVALID, "berth_context_load_bytes needs bytes");
    return load(reference, (struct load_options){.name = name, .bytes = bytes, .size = size}, 0);
}

berth_status berth_context_import(berth_context *reference, berth_context *provider,
                                  const char *module) {
    if (!reference || !provider || !module)
        return fail(BERTH_INVALID, "berth_context_import was given a NULL argument");
    if (reference->context == provider->context)
        return fail(BERTH_CYCLE, "that would be a cycle: a context cannot import from itself");
    berth_status status = context_admit(reference);
    if (status)
        return status;
    status = context_import(reference->context, provider->context, module);
    context_leave(reference->context);
    return status;
}
