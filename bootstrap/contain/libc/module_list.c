/* Shows a context only its own modules and the host's. It also records the unwind tables that the
 * context registers, and withdraws those that are left at an unload or a restore. */
#include "module_list.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "base/macros.h"
#include "base/text.h"
#include "berth.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/resource.h"
#include "glibc/abandoning.h"
#include "glibc/libraries.h"
#include "glibc/link_maps.h"
#include "image/hook.h"
#include "image/module.h"
#include "machine.h"

#include <alloca.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

struct listing {
    const struct context *context;
    struct dl_phdr_info *modules;
    size_t count;
    size_t capacity;
};

/* Other contexts' modules are left out: a garbage collector would scan their data, which may go at
 * any moment. Their names tell them from the host's modules. The first entry has an empty name too,
 * but is the host's executable. */
static int add_module(struct dl_phdr_info *module, size_t size, void *argument) {
    struct listing *listing = argument;
    const char *name = module->dlpi_name;
    bool is_image =
        listing->count && (!*name || starts_with(name, "/./") || starts_with(name, "/proc/"));
    if (is_image && !context_contains(listing->context, library_range_of(module).start))
        return 0;
    if (listing->count++ < listing->capacity)
        memcpy(&listing->modules[listing->count - 1], module,
               size < sizeof *module ? size : sizeof *module);
    return 0;
}

/* It visits a copy, so that a crash in `visit` leaves the dynamic linker unlocked. The copy is on
 * the stack, since a collector calls this with other threads suspended anywhere. */
static int hook_iterate(const struct module *caller,
                        int (*visit)(struct dl_phdr_info *, size_t, void *), void *user) {
    struct listing listing = {caller->context};
    probe_stack();
    do {
        listing.capacity = listing.count + 16;
        listing.modules = memset(alloca(listing.capacity * sizeof *listing.modules), 0,
                                 listing.capacity * sizeof *listing.modules);
        listing.count = 0;
        probe_stack();
        link_maps_iterate(add_module, &listing);
    } while (listing.count > listing.capacity);
    int result = 0;
    for (size_t i = 0; result == 0 && i < listing.count; i++)
        result = visit(&listing.modules[i], sizeof *listing.modules, user);
    return result;
}

/* Generated code registers its unwind tables with an unwinder that the whole process shares, so
 * they must be withdrawn before the context's memory goes. Gives the unwinder's record of them. */
static void *withdraw_tables(void *tables) {
    return ((void *(*)(void *))as_function(host_symbol("__deregister_frame_info", NULL)))(tables);
}

/* One registration. `has_record` says that the unwinder has allocated its record of the tables,
 * which must then be freed with them. */
struct tables {
    void *start;
    bool has_record;
};

static struct list *tables_of(const struct context *context) {
    return resource_state(context, &unwind_table_resource);
}

static void withdraw_all(struct context *context) {
    for (void *item; locked_pop(tables_of(context), &item); free(item)) {
        void *record = withdraw_tables(((struct tables *)item)->start);
        if (((struct tables *)item)->has_record)
            free(record);
    }
}

static bool has_none(struct context *context) {
    return tables_of(context)->count == 0;
}

const struct resource unwind_table_resource = {
    RESOURCE_STATE(struct list), .is_contained = true, .undo = withdraw_all,
    .no_checkpoint = "registered unwind tables", .is_idle = has_none};

struct unwinder_call {
    const struct wrapped_call *call;
    uintptr_t result;
};

static berth_status call_unwinder(void *argument) {
    struct unwinder_call *own = argument;
    const uintptr_t *a = own->call->arguments;
    own->result = ((uintptr_t(*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t))as_function(
        host_symbol(own->call->hook->name, NULL)))(a[0], a[1], a[2], a[3]);
    return BERTH_OK;
}

/* The hook's `detail` is the value for `has_record`. */
static uintptr_t hook_register(const struct wrapped_call *call) {
    struct tables *tables = call->arguments[0] ? malloc(sizeof *tables) : NULL;
    if (tables)
        *tables = (struct tables){(void *)call->arguments[0], call->hook->detail};
    if (locked_push_owned(tables_of(call->caller->context), tables))
        call_with_stack_reserve(call_unwinder, &(struct unwinder_call){call});
    return 0;
}

static uintptr_t hook_deregister(const struct wrapped_call *call) {
    struct list *all = tables_of(call->caller->context);
    struct unwinder_call own = {call};
    probe_stack();
    lock();
    for (size_t i = all->count; i--;)
        if (((struct tables *)all->items[i])->start == (void *)call->arguments[0]) {
            void *found = all->items[i];
            list_remove(all, found);
            free(found);
            break;
        }
    unlock();
    call_with_stack_reserve(call_unwinder, &own);
    return own.result;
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
