/* Sets the copy's `environ` and locale once a batch of modules is linked, before their code runs.
 * That calls the copy's own malloc, setenv and setlocale, so it is a guarded call. */
#include "environment.h"

#include "base/error.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/modules.h"
#include "context/resource.h"
#include "copy.h"
#include "image/copies.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

/* What the host has given the context to begin with. Either may be NULL. */
struct given {
    char **variables;
    char *locale;
};

static struct given *given_to(const struct context *context) {
    return resource_state(context, &environment_resource);
}

/* The array and its strings are one block. */
static char **copy_of(char *const *variables, void *(*allocate)(size_t)) {
    size_t count = 0;
    size_t size = sizeof(char *);
    for (; variables && variables[count]; count++)
        size += sizeof(char *) + strlen(variables[count]) + 1;
    char **copy = allocate(size);
    char *next = copy ? (char *)(copy + count + 1) : NULL;
    for (size_t i = 0; copy && i < count; i++)
        next = stpcpy(copy[i] = next, variables[i]) + 1;
    if (copy)
        copy[count] = NULL;
    return copy;
}

berth_status environment_give(struct context *context, const char *const *variables) {
    for (const char *const *each = variables; *each; each++)
        if (!strchr(*each, '='))
            return fail(BERTH_INVALID,
                        "the context's environment has \"%s\", which is not NAME=VALUE", *each);
    return (given_to(context)->variables = copy_of((char *const *)variables, malloc))
               ? BERTH_OK
               : fail_memory();
}

berth_status environment_give_hosts_locale(struct context *context) {
    return (given_to(context)->locale = strdup(setlocale(LC_ALL, NULL))) ? BERTH_OK : fail_memory();
}

bool environment_is_given(const struct context *context) {
    return context->containment && given_to(context)->variables;
}

/* A run has set the [environment] of berth.ini in the host's, and that goes over what was given. */
const char *environment_first_value(const struct context *context, const char *name) {
    char *const *variables = given_to(context)->variables;
    size_t length = strlen(name);
    if (!variables || config_find(&context->runtime->config, "environment", name, 0))
        return secure_getenv(name);
    for (; *variables; variables++)
        if (strncmp(*variables, name, length) == 0 && (*variables)[length] == '=')
            return *variables + length + 1;
    return NULL;
}

struct change {
    struct context *context;
    bool adds_settings;
    bool is_whole;
};

/* The copy has the host's environment for the length of setlocale, so that it finds the locale's
 * files as the host has, whatever the context's own variables say. */
static void begin_in_locale(struct context *context, char ***variables) {
    *variables = libc_environment();
    OWN(context, setlocale)(LC_ALL, given_to(context)->locale);
}

/* Gives the copy its first environment, unless it has one. A run has set the [environment] of
 * berth.ini in the host's, so a fresh copy of that has those settings. An environment that was
 * given, or copied earlier, lacks them, and `adds_settings` then sets them. */
static void change_environment(void *argument) {
    struct change *change = argument;
    struct context *context = change->context;
    const struct config *config = &context->runtime->config;
    char ***own = libc_variable_of(context, "environ");
    if (!libc_cells(context)->has_environment && given_to(context)->locale)
        begin_in_locale(context, own);
    if (!libc_cells(context)->has_environment)
        *own = copy_of(given_to(context)->variables ? given_to(context)->variables
                                                    : libc_environment(),
                       OWN(context, malloc));
    change->is_whole = libc_cells(context)->has_environment |= *own != NULL;
    for (size_t i = 0; change->adds_settings && i < config->count; i++)
        if (strcmp(config->settings[i]->section, "environment") == 0)
            change->is_whole &= OWN(context, setenv)(config->settings[i]->key,
                                                     config->settings[i]->value, true) == 0;
}

static berth_status prepare_environment(struct context *context, const struct batch *batch) {
    bool has_some = libc_cells(context)->has_environment;
    struct change change = {context,
                            batch->is_program && (has_some || given_to(context)->variables)};
    if (has_some && !change.adds_settings)
        return BERTH_OK;
    if (!guarded(context, change_environment, &change))
        return context_check_running(context);
    return change.is_whole ? BERTH_OK
                           : fail(BERTH_LIMIT, "the context has no memory for its environment");
}

static void free_given(struct context *context) {
    free(given_to(context)->variables);
    free(given_to(context)->locale);
}

const struct resource environment_resource = {RESOURCE_STATE(struct given), .is_contained = true,
                                              .linked = prepare_environment, .free = free_given,
                                              .reset = resource_keep_state};
