/* The chain is a list in the order of rank. A search remembers only the rank that it has reached,
 * so loaders can be added and removed meanwhile. References keep a removed loader open until its
 * last user is done. */
#include "container.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/text.h"
#include "berth_loader.h"
#include "config.h"
#include "context/context.h"
#include "context/runtime.h"
#include "loader.h"

#include <stdlib.h>
#include <string.h>

#define SEPARATORS ", \t"

static struct loader *find(const struct list *loaders, const char *name) {
    for (size_t i = 0; i < loaders->count; i++)
        if (config_same_word(((struct loader *)loaders->items[i])->name, name))
            return loaders->items[i];
    return NULL;
}

static berth_status insert_locked(berth_runtime *runtime, struct loader *loader, bool last) {
    static int64_t ranks;
    struct list *chain = &runtime->loaders;
    if (find(chain, loader->name))
        return fail(BERTH_EXISTS, "there is already a loader named '%s'", loader->name);
    if (loader->owner && loader->owner->life.state != BERTH_STATE_OPEN)
        return fail(BERTH_CLOSED, "the context is unloading");
    if (!list_push(chain, loader))
        return fail_memory();
    loader->rank = last ? ++ranks : -++ranks;
    if (!last) {
        memmove(chain->items + 1, chain->items, (chain->count - 1) * sizeof(void *));
        chain->items[0] = loader;
    }
    return BERTH_OK;
}

/* Takes over the loader, whose opening has given `status`. */
static berth_status insert(berth_runtime *runtime, struct loader *loader, berth_status status,
                           bool last) {
    lock();
    status = status ? status : insert_locked(runtime, loader, last);
    unlock();
    if (status)
        loader_free(loader);
    return status;
}

static berth_status add_configured(berth_runtime *runtime, const char *name) {
    struct loader *loader = loader_new(name);
    return loader ? insert(runtime, loader, loader_open_configured(loader, runtime), true)
                  : fail_memory();
}

/* Lists the names of the [loader NAME] sections in their order, then the built-in loaders that have
 * no section, then NULL. A section's heading is the setting with an empty key. */
static bool list_known_names(const struct config *config, struct list *names) {
    bool whole = true;
    for (size_t i = 0; i < config->count; i++)
        if (!*config->settings[i]->key)
            whole &= list_push(names, config->settings[i]->section + strlen(CONFIG_LOADER_PREFIX));
    size_t sections = names->count;
    for (const char *const *builtin = builtin_loader_names; *builtin; builtin++) {
        size_t i = 0;
        while (i < sections && strcmp(names->items[i], *builtin) != 0)
            i++;
        whole &= i < sections || list_push(names, (void *)*builtin);
    }
    return whole && list_push(names, NULL);
}

static berth_status refuse_name(const struct setting *order, const char *name,
                                const char *const *known) {
    const char *nearest = config_nearest(name, known);
    struct text hint = {0};
    if (nearest)
        text_add(&hint, "did you mean '%s'?", nearest);
    for (size_t i = 0; !nearest && known[i]; i++)
        text_add(&hint, "%s%s", i ? ", " : "there are ", known[i]);
    error_set("%s:%u: order names an unknown loader '%s'; %s", order->origin, order->line, name,
              hint.failed ? "" : hint.data);
    free(hint.data);
    return BERTH_BAD_CONFIG;
}

static berth_status add_named(berth_runtime *runtime, const struct setting *order, const char *name,
                              const char *const *known) {
    if (find(&runtime->loaders, name))
        return fail(BERTH_BAD_CONFIG, "%s:%u: order names '%s' twice", order->origin, order->line,
                    name);
    for (size_t i = 0; known[i]; i++)
        if (config_same_word(known[i], name))
            return add_configured(runtime, known[i]);
    return refuse_name(order, name, known);
}

static berth_status add_in_order(berth_runtime *runtime, const struct setting *order,
                                 const char *const *known) {
    berth_status status = BERTH_OK;
    for (const char *at = order->value; !status && *(at += strspn(at, SEPARATORS));) {
        char *name = strndup(at, strcspn(at, SEPARATORS));
        status = name ? add_named(runtime, order, name, known) : fail_memory();
        at += strcspn(at, SEPARATORS);
        free(name);
    }
    if (!status && !runtime->loaders.count)
        return fail(BERTH_BAD_CONFIG, "%s:%u: order names no loader", order->origin, order->line);
    return status;
}

berth_status container_open(berth_runtime *runtime) {
    if (runtime->flags & BERTH_RUNTIME_NO_LOADERS)
        return BERTH_OK;
    const struct setting *order = config_find(&runtime->config, "search", "order", 0);
    struct list known = {0};
    berth_status status = list_known_names(&runtime->config, &known) ? BERTH_OK : fail_memory();
    if (!status && order)
        status = add_in_order(runtime, order, (const char *const *)known.items);
    for (size_t i = 0; !status && !order && known.items[i]; i++)
        status = add_configured(runtime, known.items[i]);
    list_free(&known);
    return status;
}

void container_close(berth_runtime *runtime) {
    while (runtime->loaders.count)
        loader_free(list_pop(&runtime->loaders));
    list_free(&runtime->loaders);
}

berth_status container_add(berth_runtime *runtime, struct context *owner, const char *name,
                           const berth_loader *descriptor, const char *const *keys,
                           uint32_t flags) {
    if (!runtime || !name || !*name || !descriptor)
        return fail(BERTH_INVALID, "a loader needs a runtime, a name and a descriptor");
    if (flags & ~(uint32_t)BERTH_LOADER_LAST)
        return fail(BERTH_INVALID, "unknown flags for the loader '%s'", name);
    struct loader *loader = loader_new(name);
    if (!loader)
        return fail_memory();
    loader->owner = owner;
    return insert(runtime, loader, loader_open_given(loader, descriptor, keys),
                  flags & BERTH_LOADER_LAST);
}

berth_status berth_runtime_add_loader(berth_runtime *runtime, const char *name,
                                      const berth_loader *loader, const char *const *keys,
                                      uint32_t flags) {
    return container_add(runtime, NULL, name, loader, keys, flags);
}

bool loader_take_locked(struct loader *loader) {
    if (loader->owner && !context_enter_locked(loader->owner))
        return false;
    loader->references++;
    return true;
}

void loader_release(struct loader *loader) {
    struct context *owner = loader->owner;
    lock();
    bool last = --loader->references == 0;
    unlock();
    if (last)
        loader_free(loader);
    if (owner)
        context_leave(owner);
}

struct loader *container_next(berth_runtime *runtime, int64_t rank) {
    struct loader *next = NULL;
    lock();
    for (size_t i = 0; i < runtime->loaders.count && !next; i++) {
        struct loader *loader = runtime->loaders.items[i];
        next = loader->rank > rank && loader_take_locked(loader) ? loader : NULL;
    }
    unlock();
    return next;
}

/* Removes the first loader with that name, or, without a name, with that owner. */
static bool remove_one(berth_runtime *runtime, const char *name, const struct context *owner) {
    lock();
    struct loader *loader = name ? find(&runtime->loaders, name) : NULL;
    for (size_t i = 0; !name && !loader && i < runtime->loaders.count; i++)
        if (((struct loader *)runtime->loaders.items[i])->owner == owner)
            loader = runtime->loaders.items[i];
    bool taken = loader && loader_take_locked(loader);
    if (taken) {
        list_remove(&runtime->loaders, loader);
        loader->references--;
    }
    unlock();
    if (taken)
        loader_release(loader);
    return taken;
}

berth_status berth_runtime_remove_loader(berth_runtime *runtime, const char *name) {
    if (!runtime || !name)
        return fail(BERTH_INVALID, "berth_runtime_remove_loader was given a NULL argument");
    return remove_one(runtime, name, NULL)
               ? BERTH_OK
               : fail(BERTH_NOT_FOUND, "there is no loader named '%s'", name);
}

void container_withdraw(struct context *context) {
    while (remove_one(context->runtime, NULL, context)) {
    }
}
