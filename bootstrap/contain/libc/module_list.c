#include "module_list.h"

#include "base/macros.h"
#include "base/text.h"
#include "context/context.h"
#include "context/modules.h"
#include "glibc/libraries.h"
#include "glibc/link_maps.h"
#include "image/hook.h"
#include "image/module.h"
#include "libc_objects.h"
#include "libc_results.h"
#include "machine.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

struct listing {
    const struct context *context;
    struct dl_phdr_info *modules;
    size_t count;
    size_t capacity;
};

/* Other contexts are left out: a collector would scan their data, which may go at any moment. */
static int add_module(struct dl_phdr_info *module, size_t size, void *argument) {
    struct listing *listing = argument;
    const char *name = module->dlpi_name;
    bool is_image =
        listing->count && (!*name || starts_with(name, "/./") || starts_with(name, "/proc/"));
    if (is_image && !context_contains(listing->context, library_range_of(module).start))
        return 0;
    if (listing->count == listing->capacity) {
        struct dl_phdr_info *modules = reallocarray(
            listing->modules, listing->capacity = 2 * listing->count + 16, sizeof *module);
        if (!modules)
            return -1;
        listing->modules = modules;
    }
    memcpy(&listing->modules[listing->count++], module,
           size < sizeof *module ? size : sizeof *module);
    return 0;
}

/* It visits a copy, so that a crash in `visit` leaves the dynamic linker unlocked. */
static int hook_iterate(const struct module *caller,
                        int (*visit)(struct dl_phdr_info *, size_t, void *), void *user) {
    struct listing listing = {caller->context};
    int result = link_maps_iterate(add_module, &listing);
    for (size_t i = 0; result == 0 && i < listing.count; i++)
        result = visit(&listing.modules[i], sizeof *listing.modules, user);
    free(listing.modules);
    return result;
}

/* Generated code registers its unwind tables with an unwinder that the whole process shares. */
static void *withdraw_tables(void *tables) {
    return ((void *(*)(void *))as_function(host_symbol("__deregister_frame_info", NULL)))(tables);
}

static void discard_tables(struct context *context, struct libc_object *object) {
    (void)context;
    withdraw_tables(object->key);
}

static void discard_tables_and_record(struct context *context, struct libc_object *object) {
    (void)context;
    free(withdraw_tables(object->key));
}

/* `detail` says that the unwinder has allocated its record of them. */
static uintptr_t hook_register(const struct wrapped_call *call) {
    static const struct libc_object_kind kinds[] = {
        {discard_tables, .no_checkpoint = "registered unwind tables"},
        {discard_tables_and_record, .no_checkpoint = "registered unwind tables"}};
    struct libc_object object = {&kinds[call->hook->detail], (void *)call->arguments[0]};
    call_to_the_end(call);
    if (object.key)
        libc_object_add(call->caller->context, object);
    return 0;
}

static uintptr_t hook_deregister(const struct wrapped_call *call) {
    probe_stack();
    libc_object_take(call->caller->context, (void *)call->arguments[0]);
    return call_to_the_end(call);
}

void module_list_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        PASSING("dl_iterate_phdr", hook_iterate),
        WRAPPING("__register_frame", hook_register, .detail = 1),
        WRAPPING("__register_frame_table", hook_register, .detail = 1),
        WRAPPING("__register_frame_info", hook_register),
        WRAPPING("__register_frame_info_bases", hook_register),
        WRAPPING("__register_frame_info_table", hook_register),
        WRAPPING("__register_frame_info_table_bases", hook_register),
        WRAPPING("__deregister_frame", hook_deregister),
        WRAPPING("__deregister_frame_info", hook_deregister),
        WRAPPING("__deregister_frame_info_bases", hook_deregister),
    };
    hooks_add(table, rows, COUNT(rows));
}
