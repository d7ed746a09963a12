/* Calls the functions that a module's DT_INIT, DT_FINI and their arrays name. Images hide those
 * from glibc, so that they run outside its lock, and only once the whole load is known to be good.
 * context/construction.c decides when, and in which order. */
#include "initializers.h"

#include "base/macros.h"
#include "module.h"
#include "object/initializers.h"

typedef void (*constructor)(int argc, char **argv, char **environment);

static uintptr_t entry_of(const struct module *module, struct function_array array, size_t index) {
    return ((const uintptr_t *)(module->base + array.address))[index];
}

static void construct(uintptr_t function, struct arguments arguments) {
    ((constructor)function)(arguments.count, arguments.words, arguments.environment);
}

void module_run_early_constructors(const struct module *module, struct arguments arguments) {
    const struct initializers *all = &module->object->initializers;
    for (size_t i = 0; i < all->before.count; i++)
        construct(entry_of(module, all->before, i), arguments);
}

void module_run_constructors(const struct module *module, struct arguments arguments) {
    const struct initializers *all = &module->object->initializers;
    if (all->init)
        construct(module->base + all->init, arguments);
    for (size_t i = 0; i < all->constructors.count; i++)
        construct(entry_of(module, all->constructors, i), arguments);
}

void module_run_destructors(const struct module *module) {
    const struct initializers *all = &module->object->initializers;
    for (size_t i = all->destructors.count; i--;)
        ((any_function)entry_of(module, all->destructors, i))();
    if (all->fini)
        ((any_function)(module->base + all->fini))();
}

void module_free_runtime(const struct module *module) {
    if (module->object->initializers.frees_runtime)
        as_function(module_symbol(module, FREE_CXX_RUNTIME, NULL))();
}
