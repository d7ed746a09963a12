/* Only putenv is replaced. A module can assign to the variables directly, so importing one merely
 * marks the context, and variables_detach checks them all at the end of a run and at the unload. */
#include "variables.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "base/macros.h"
#include "base/text.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/resource.h"
#include "image/copies.h"
#include "image/hook.h"
#include "image/module.h"

#include <argp.h>
#include <errno.h>
#include <error.h>
#include <obstack.h>
#include <stdlib.h>
#include <unistd.h>

static void **const pointers[] = {
    (void **)&program_invocation_name, (void **)&program_invocation_short_name,
    (void **)&error_print_progname,    (void **)&obstack_alloc_failed_handler,
    (void **)&argp_program_version,    (void **)&argp_program_version_hook,
    (void **)&argp_program_bug_address};
static void *originals[COUNT(pointers)];

static void remember_variables(void) {
    for (size_t i = 0; i < COUNT(pointers); i++)
        originals[i] = *pointers[i];
}

/* Only the one pointer changes, and the array stays. That is as safe for another thread's getenv as
 * replacing a variable can be. */
static void replace_with_copy(char **entry) {
    const char *copy = text_intern(*entry);
    *entry = (char *)(copy ? copy : "");
}

static char **find_entry(const char *string) {
    char **entry = libc_environment();
    while (entry && *entry && *entry != string)
        entry++;
    return entry && *entry ? entry : NULL;
}

/* What the context has given to putenv. */
static struct list *strings_of(const struct context *context) {
    return resource_state(context, &variable_resource);
}

/* Without this, a program that sets one variable over and over would fill the list. */
static void forget_replaced_strings(struct list *strings) {
    lock();
    for (size_t i = strings->count; i--;)
        if (!find_entry(strings->items[i]))
            list_remove(strings, strings->items[i]);
    unlock();
}

/* The string is recorded, since its address need not show that it is the context's: it may be on
 * the stack, or on the heap for a destructor to free. */
static int hook_putenv(const struct module *caller, char *string) {
    forget_replaced_strings(strings_of(caller->context));
    if (!locked_push_once(resource_use(caller->context, &variable_resource), string))
        return -1;
    return putenv(string);
}

static void detach_environment(const struct context *context) {
    size_t count = 0;
    for (; environ && environ[count]; count++)
        if (context_contains(context, (uintptr_t)environ[count]))
            replace_with_copy(&environ[count]);
    if (!context_contains(context, (uintptr_t)environ))
        return;
    /* The array itself is the context's. Starting from none, putenv builds one that libc owns. */
    char **own = environ;
    environ = NULL;
    for (size_t i = 0; i < count; i++)
        putenv(own[i]);
}

void variables_detach(struct context *context) {
    if (!(context->modules.traits & TRAIT_SETS_VARIABLES))
        return;
    /* Each variable stays, as it would after setenv. */
    for (void *string; locked_pop(strings_of(context), &string);) {
        char **entry = find_entry(string);
        if (entry)
            replace_with_copy(entry);
    }
    detach_environment(context);
    for (size_t i = 0; i < COUNT(pointers); i++)
        if (context_contains(context, (uintptr_t)*pointers[i]))
            *pointers[i] = originals[i];
}

const struct resource variable_resource = {RESOURCE_STATE(struct list), TRAIT_SETS_VARIABLES,
                                           .prepare = remember_variables,
                                           .quiet = variables_detach};

void variable_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        {"putenv", (any_function)hook_putenv, HOOK_CALLER_FIRST, TRAIT_SETS_VARIABLES},
        WATCHED("environ", TRAIT_SETS_VARIABLES),
        WATCHED("_environ", TRAIT_SETS_VARIABLES),
        WATCHED("__environ", TRAIT_SETS_VARIABLES),
        WATCHED("program_invocation_name", TRAIT_SETS_VARIABLES),
        WATCHED("program_invocation_short_name", TRAIT_SETS_VARIABLES),
        WATCHED("__progname", TRAIT_SETS_VARIABLES),
        WATCHED("__progname_full", TRAIT_SETS_VARIABLES),
        WATCHED("error_print_progname", TRAIT_SETS_VARIABLES),
        WATCHED("obstack_alloc_failed_handler", TRAIT_SETS_VARIABLES),
        WATCHED("argp_program_version", TRAIT_SETS_VARIABLES),
        WATCHED("argp_program_version_hook", TRAIT_SETS_VARIABLES),
        WATCHED("argp_program_bug_address", TRAIT_SETS_VARIABLES),
    };
    hooks_add(table, rows, COUNT(rows));
}
