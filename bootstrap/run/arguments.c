/* The arguments and the environment are copied into one block, laid out as the kernel lays them
 * out. Programs rely on that: they find the environment behind argv, and write a process title
 * across all the strings. */
#include "arguments.h"

#include "base/error.h"
#include "base/list.h"
#include "contain/libc/environment.h"
#include "context/context.h"
#include "context/resource.h"
#include "image/initializers.h"
#include "object/object.h"
#include "program.h"
#include "resolve/plan.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Chooses argv[0]. Programs look for their own file by it, and a bare name would lead them along
 * PATH. So the berth command gives an executable its path, unless it was found in PATH. */
static const char *first_word(const struct program *program, const char *given) {
    const struct plan *plan = &program->driver.plan;
    const struct object *object = plan->root->object;
    const struct step *step = plan_step_of(plan, plan->root);
    if (!program->options.launcher || (program->options.flags & BERTH_RUN_INHERITED) || !object ||
        !step || !object->elf.executable || object->from_bytes || *given == '/')
        return given;
    if (strchr(plan->options->name, '/'))
        return plan->options->name;
    return step->resolution.by_system ? given : object->path;
}

/* A script's words replace argv[0]. */
static bool add_words(struct list *words, const struct program *program, const char *const *argv) {
    const struct list *prefix = &program->driver.plan.prefix;
    bool given = argv && argv[0];
    bool whole =
        prefix->count ||
        list_push(words,
                  (void *)first_word(program, given ? argv[0] : program->driver.options.name));
    for (size_t i = 1; i < prefix->count; i++)
        whole &= list_push(words, prefix->items[i]);
    for (size_t i = 1; given && argv[i]; i++)
        whole &= list_push(words, (void *)argv[i]);
    return whole && list_push(words, NULL);
}

/* Three NULLs follow the environment: its own end, and an empty auxiliary vector. */
static bool add_environment(struct list *words, char **environment) {
    bool whole = true;
    for (char **entry = environment; entry && *entry; entry++)
        whole &= list_push(words, *entry);
    for (size_t i = 0; i < 3; i++)
        whole &= list_push(words, NULL);
    return whole;
}

static void free_arguments(struct context *context) {
    free(context->construction.arguments.words);
    context->construction.arguments = (struct arguments){0};
}

const struct resource argument_resource = {NO_RESOURCE_STATE, .free = free_arguments};

static char **copy_words(const struct list *words) {
    size_t size = words->count * sizeof(char *);
    for (size_t i = 0; i < words->count; i++)
        size += words->items[i] ? strlen(words->items[i]) + 1 : 0;
    char **copies = calloc(1, size);
    if (!copies)
        return NULL;
    char *next = (char *)(copies + words->count);
    for (size_t i = 0; i < words->count; i++)
        if (words->items[i])
            next = stpcpy(copies[i] = next, words->items[i]) + 1;
    return copies;
}

berth_status arguments_copy(const struct program *program, const char *const *argv,
                            struct arguments *out) {
    struct list words = {0};
    bool whole = add_words(&words, program, argv);
    out->count = (int)words.count - 1;
    whole = whole && (program->route != ROUTE_EXECUTABLE ||
                      add_environment(&words, environment_is_given(program->context)
                                                  ? context_environment(program->context)
                                                  : environ));
    out->words = whole ? copy_words(&words) : NULL;
    list_free(&words);
    if (!out->words)
        return fail_memory();
    struct context *context = program->context;
    resource_use(context, &argument_resource);
    free_arguments(context); /* left by a process that never started */
    context->construction.arguments = *out;
    return BERTH_OK;
}
