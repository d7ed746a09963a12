/* The environment, and libc's other variables that a module can point at itself. */
#include "hooks.h"

#include "image/copies.h"

#include <argp.h>
#include <errno.h>
#include <error.h>
#include <obstack.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void **const pointers[] = {
    (void **)&program_invocation_name, (void **)&program_invocation_short_name,
    (void **)&error_print_progname,    (void **)&obstack_alloc_failed_handler,
    (void **)&argp_program_version,    (void **)&argp_program_version_hook,
    (void **)&argp_program_bug_address};
static void *originals[COUNT(pointers)];

static FILE **const streams[] = {&stdin, &stdout, &stderr};
static FILE *original_streams[COUNT(streams)];

void variables_remember(void) {
    for (size_t i = 0; i < COUNT(pointers); i++)
        originals[i] = *pointers[i];
    for (size_t i = 0; i < COUNT(streams); i++)
        original_streams[i] = *streams[i];
}

void variables_forget_stream(const FILE *stream) {
    for (size_t i = 0; i < COUNT(streams); i++)
        if (*streams[i] == stream)
            *streams[i] = original_streams[i];
}

/* Only the entry changes, so this is as safe beside getenv as replacing a variable can be. */
static void replace_with_copy(char **entry) {
    const char *copy = text_intern(*entry);
    *entry = (char *)(copy ? copy : "");
}

static char **find_entry(const char *string) {
    char **entry = *(char ***)copies_current(&environ);
    while (entry && *entry && *entry != string)
        entry++;
    return entry && *entry ? entry : NULL;
}

/* The variable stays, as it would after setenv. */
static void detach_string(struct context *context, struct remnant *remnant) {
    (void)context;
    char **entry = find_entry((const char *)remnant->key);
    if (entry)
        replace_with_copy(entry);
}

/* Takes off the list the strings that are in the environment, or those that no longer are. */
static struct remnant *take_string(struct context *context, bool present) {
    struct remnant *remnant = NULL;
    lock();
    LIST_FOREACH (remnant, &context->resources, link)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what was freed is off the list */
        if (remnant->undo == detach_string &&
            (find_entry((const char *)remnant->key) != NULL) == present) {
            LIST_REMOVE(remnant, link);
            break;
        }
    unlock();
    return remnant;
}

/* The string may also be on the stack, or on the heap for a destructor to free. */
static int hook_putenv(const struct module *caller, char *string) {
    free(take_string(caller->context, false));
    if (!remnant_note(caller->context, detach_string, (uintptr_t)string, true))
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
    char **own = environ;
    environ = NULL;
    for (size_t i = 0; i < count; i++)
        putenv(own[i]);
}

void variables_detach(struct context *context) {
    if (!(context->traits & TRAIT_SETS_VARIABLES))
        return;
    for (struct remnant *remnant; (remnant = take_string(context, true)); free(remnant))
        detach_string(context, remnant);
    detach_environment(context);
    for (size_t i = 0; i < COUNT(pointers); i++)
        if (context_contains(context, (uintptr_t)*pointers[i]))
            *pointers[i] = originals[i];
}

const struct hook variable_hooks[] = {
    {"putenv", (any_function)hook_putenv, HOOK_CALLER_FIRST, TRAIT_SETS_VARIABLES, false},
    WATCHED("environ", TRAIT_SETS_VARIABLES),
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
    {0},
};
