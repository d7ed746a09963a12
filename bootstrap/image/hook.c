/* An open hash table, at most half full, and after it the list of those with thunks. */
#include "hook.h"

#include "base/list.h"
#include "base/macros.h"
#include "elf/gnu_hash.h"
#include "glibc/preloads.h"
#include "image.h"
#include "machine.h"
#include "module.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static struct index {
    size_t mask;
    struct list with_thunks;
    const struct hook *buckets[];
} * _Atomic installed;

static const struct hook **bucket_for(struct index *index, const char *name) {
    size_t at = gnu_hash_of(name) & index->mask;
    while (index->buckets[at] && strcmp(index->buckets[at]->name, name) != 0)
        at = (at + 1) & index->mask;
    return &index->buckets[at];
}

static struct index *index_new(size_t hooks) {
    size_t buckets = 2;
    while (buckets < 2 * hooks)
        buckets *= 2;
    struct index *index = calloc(1, sizeof *index + (buckets + hooks) * sizeof(void *));
    if (index)
        *index = (struct index){buckets - 1, {(void **)index->buckets + buckets, 0, hooks}};
    return index;
}

bool hooks_install(const struct hook *const *families, size_t count) {
    size_t hooks = 0;
    if (installed)
        return true;
    for (size_t i = 0; i < count; i++)
        for (const struct hook *hook = families[i]; hook->name; hook++)
            hooks++;
    struct index *index = index_new(hooks);
    for (size_t i = 0; index && i < count; i++)
        for (const struct hook *hook = families[i]; hook->name; hook++) {
            *bucket_for(index, hook->name) = hook;
            if (hook->style == HOOK_CALLER_FIRST || hook->style == HOOK_CALLER_ASIDE)
                list_push(&index->with_thunks, (void *)hook);
        }
    if (index && !atomic_compare_exchange_strong(&installed, &(struct index *){NULL}, index))
        free(index);
    return installed != NULL;
}

const struct hook *hook_find(const char *name) {
    return *bucket_for(installed, name);
}

const struct hook *hook_in_force(const char *name, bool in_executable) {
    const struct hook *hook = hook_find(name);
    if (!hook || hook->style == HOOK_WATCHED ||
        ((hook->flags & HOOK_IN_EXECUTABLES) && !in_executable))
        return NULL;
    return (hook->flags & HOOK_YIELDS_TO_PRELOAD) && preloaded_symbol(name) ? NULL : hook;
}

unsigned hook_traits(const struct hook *hook) {
    bool is_harmless = hook->style == HOOK_PLAIN || (hook->flags & HOOK_LEAVES_NOTHING);
    return hook->traits | (is_harmless ? 0 : TRAIT_LEAVES_POINTERS);
}

const struct list *hooks_with_thunks(void) {
    return &installed->with_thunks;
}

void *hook_address(const struct module *module, const struct hook *hook) {
    if (hook->style == HOOK_WATCHED || hook->style == HOOK_PLAIN)
        return as_address(hook->function);
    return (void *)(module->base + module->image->thunks +
                    list_position(hooks_with_thunks(), hook) * THUNK_SIZE);
}
