/* The store is a tsearch tree of copied values, guarded by berth's lock. It is counted, since a
 * runtime shares it with its successor. */
#include "state.h"

#include "base/error.h"
#include "base/lock.h"
#include "berth_app.h"
#include "context/context.h"
#include "context/runtime.h"
#include "services.h"

#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct state_store {
    atomic_uint references;
    void *entries;
};

/* An entry. Its key and its bytes follow it in the same block. */
struct stored {
    const char *key;
    const void *bytes;
    size_t size;
};

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const struct stored *)a)->key, ((const struct stored *)b)->key);
}

struct state_store *state_store_share(struct state_store *store) {
    if (store || (store = calloc(1, sizeof *store)))
        store->references++;
    return store;
}

void state_store_release(struct state_store *store) {
    if (!store || --store->references)
        return;
    tdestroy(store->entries, free);
    free(store);
}

static void **entries_of(const berth_state_service *self) {
    return &SERVICES_OF(self, state)->context->runtime->state->entries;
}

static struct stored *entry_new(const char *key, const void *bytes, size_t size) {
    size_t key_size = strlen(key) + 1;
    struct stored *entry = size < PTRDIFF_MAX ? malloc(sizeof *entry + key_size + size) : NULL;
    if (!entry)
        return NULL;
    char *copy = memcpy(entry + 1, key, key_size);
    *entry = (struct stored){copy, memcpy(copy + key_size, bytes, size), size};
    return entry;
}

static void remove_entry(void **entries, const char *key) {
    lock();
    struct stored **found = tfind(&(struct stored){.key = key}, entries, compare_keys);
    struct stored *old = found ? *found : NULL;
    if (old)
        tdelete(old, entries, compare_keys);
    unlock();
    free(old);
}

static berth_status put(const berth_state_service *self, const char *key, const void *bytes,
                        size_t size) {
    if (!key)
        return fail(BERTH_INVALID, "the key is NULL");
    if (!bytes) {
        remove_entry(entries_of(self), key);
        return BERTH_OK;
    }
    struct stored *entry = entry_new(key, bytes, size);
    lock();
    struct stored **slot = entry ? tsearch(entry, entries_of(self), compare_keys) : NULL;
    /* If the key exists, tsearch gives the old entry's slot. The new entry then takes that slot. */
    struct stored *unused = entry;
    if (slot) {
        unused = *slot == entry ? NULL : *slot;
        *slot = entry;
    }
    unlock();
    free(unused);
    return slot ? BERTH_OK : fail_memory();
}

static berth_status get(const berth_state_service *self, const char *key, void *buffer,
                        size_t *size) {
    if (!key || !size || (!buffer && *size))
        return fail(BERTH_INVALID, "the key, the buffer or the size is NULL");
    size_t capacity = *size;
    lock();
    struct stored **found = tfind(&(struct stored){.key = key}, entries_of(self), compare_keys);
    *size = found ? (*found)->size : 0;
    if (found && buffer && *size <= capacity)
        memcpy(buffer, (*found)->bytes, *size);
    unlock();
    if (!found)
        return fail(BERTH_NOT_FOUND, "the state store has no key '%s'", key);
    return *size <= capacity ? BERTH_OK
                             : fail(BERTH_LIMIT, "the value of '%s' has %zu bytes", key, *size);
}

const berth_state_service state_service = {sizeof(berth_state_service), put, get};
