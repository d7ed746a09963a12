/* A program's own copy of its arguments and, for an executable, of the environment.
 *
 * They lie as the kernel lays them out, because programs rely on that: they find the environment
 * behind argv, and write a process title across all the strings. */
#include "program.h"

#include "hooks/hooks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A script's words replace argv[0]. */
static bool add_words(struct list *words, const struct program *program, const char *const *argv) {
    const struct list *prefix = &program->plan.prefix;
    bool given = argv && argv[0];
    bool whole = prefix->count || list_push(words, (void *)(given ? argv[0] : program->load.name));
    for (size_t i = 1; i < prefix->count; i++)
        whole &= list_push(words, prefix->items[i]);
    for (size_t i = 1; given && argv[i]; i++)
        whole &= list_push(words, (void *)argv[i]);
    return whole && list_push(words, NULL);
}

/* An empty auxiliary vector follows it. */
static bool add_environment(struct list *words) {
    bool whole = true;
    for (char **entry = environ; entry && *entry; entry++)
        whole &= list_push(words, *entry);
    for (size_t i = 0; i < 3; i++)
        whole &= list_push(words, NULL);
    return whole;
}

static void keep_until_unload(struct context *context, struct remnant *block) {
    (void)context;
    (void)block;
}

static char **copy_into(struct context *context, const struct list *words) {
    size_t size = sizeof(struct remnant) + words->count * sizeof(char *);
    for (size_t i = 0; i < words->count; i++)
        size += words->items[i] ? strlen(words->items[i]) + 1 : 0;
    struct remnant *block = calloc(1, size);
    if (!block)
        return NULL;
    char **copies = (char **)(block + 1);
    char *next = (char *)(copies + words->count);
    for (size_t i = 0; i < words->count; i++)
        if (words->items[i])
            next = stpcpy(copies[i] = next, words->items[i]) + 1;
    block->undo = keep_until_unload;
    remnant_add(context, block);
    return copies;
}

berth_status arguments_copy(const struct program *program, const char *const *argv,
                            struct arguments *out) {
    struct list words = {0};
    bool whole = add_words(&words, program, argv);
    out->count = (int)words.count - 1;
    whole = whole && (program->route != ROUTE_EXECUTABLE || add_environment(&words));
    out->words = whole ? copy_into(program->plan.context, &words) : NULL;
    list_free(&words);
    return out->words ? BERTH_OK : fail_memory();
}
