/* A process has 1,024 pthread keys, and libcrypto alone takes six for each instance. So contexts
 * get keys of berth's, numbered above the real ones, with their values in an array for each thread.
 * At an unload, values that other threads still have are dropped, as pthread_key_delete drops
 * them. */
#include "keys.h"

#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/thread_end.h"
#include "berth.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/modules.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

enum {
    FIRST_KEY = PTHREAD_KEYS_MAX,
    CHUNK_KEYS = 256,
    MAX_CHUNKS = 4096
};

struct key {
    _Atomic uint64_t serial; /* 0 while it is free; tells a thread's value from a stale one */
    struct context *context;
    void (*destroy)(void *);
    size_t position;  /* in its context's list */
    size_t next_free; /* the next free key's index plus one, or 0 */
    unsigned saves;   /* the checkpoints that have it; it stays listed for them even when deleted */
};

struct key_value {
    uint64_t serial;
    void *value;
};

/* The keys lie in chunks that never move, so that getting or setting a value takes no lock. */
static LARGE _Atomic(struct key *) chunks[MAX_CHUNKS];
static size_t keys_made;
static size_t first_free;

static THREAD_LOCAL struct key_value *thread_values;
static THREAD_LOCAL size_t thread_capacity;

/* The indexes of the context's keys. */
static struct list *keys_of(const struct context *context) {
    return resource_state(context, &key_resource);
}

static struct key *key_at(size_t index) {
    struct key *chunk = index / CHUNK_KEYS < MAX_CHUNKS ? chunks[index / CHUNK_KEYS] : NULL;
    return chunk ? &chunk[index % CHUNK_KEYS] : NULL;
}

static bool take_index_locked(size_t *index) {
    if (first_free) {
        *index = first_free - 1;
        first_free = key_at(*index)->next_free;
        return true;
    }
    if (keys_made % CHUNK_KEYS == 0 && keys_made / CHUNK_KEYS < MAX_CHUNKS)
        chunks[keys_made / CHUNK_KEYS] = calloc(CHUNK_KEYS, sizeof(struct key));
    *index = keys_made;
    keys_made += key_at(*index) != NULL;
    return keys_made > *index;
}

static void free_index_locked(size_t index) {
    struct key *key = key_at(index);
    key->serial = 0;
    key->next_free = first_free;
    first_free = index + 1;
}

static void delete_locked(size_t index) {
    struct key *key = key_at(index);
    struct list *keys = keys_of(key->context);
    key->serial = 0;
    if (key->saves)
        return;
    void *last = list_pop(keys);
    keys->items[key->position] = last;
    key_at((uintptr_t)last)->position = key->position;
    free_index_locked(index);
}

static void delete_keys(struct context *context) {
    lock();
    while (keys_of(context)->count)
        free_index_locked((uintptr_t)list_pop(keys_of(context)));
    list_free(keys_of(context));
    unlock();
}

static int hook_key_create(const struct module *caller, pthread_key_t *out,
                           void (*destroy)(void *)) {
    static uint64_t serials;
    struct context *context =
        destroy ? context_answering_for(caller, (any_function)destroy) : caller->context;
    struct list *keys = resource_use(context, &key_resource);
    size_t index = 0;
    lock();
    bool made = list_reserve(keys, 1) && take_index_locked(&index);
    if (made) {
        key_at(index)->context = context;
        key_at(index)->destroy = destroy;
        key_at(index)->serial = ++serials;
        key_at(index)->position = keys->count;
        list_push(keys, (void *)index);
    }
    unlock();
    if (!made)
        return EAGAIN;
    *out = (pthread_key_t)(FIRST_KEY + index);
    return 0;
}

/* A contained context can delete only its own keys. Careless code deletes a key twice, or deletes
 * key 0 without having made any, and would so delete somebody else's. */
static int hook_key_delete(const struct module *caller, pthread_key_t number) {
    bool is_contained = caller->context->containment;
    if (number < FIRST_KEY)
        return is_contained ? EINVAL : pthread_key_delete(number);
    size_t index = number - FIRST_KEY;
    lock();
    const struct key *key = key_at(index);
    bool exists = key && key->serial && (!is_contained || key->context == caller->context);
    if (exists)
        delete_locked(index);
    unlock();
    return exists ? 0 : EINVAL;
}

static void *hook_getspecific(pthread_key_t number) {
    if (number < FIRST_KEY)
        return pthread_getspecific(number);
    size_t index = number - FIRST_KEY;
    const struct key *key = index < thread_capacity ? key_at(index) : NULL;
    return key && thread_values[index].serial == key->serial ? thread_values[index].value : NULL;
}

static void end_thread(void);

static bool make_room(size_t index) {
    static const struct thread_end destroying = {THREAD_END_KEYS, end_thread};
    at_thread_end(&destroying);
    size_t capacity = index + index / 2 + 8;
    struct key_value *values = reallocarray(thread_values, capacity, sizeof *values);
    if (!values)
        return false;
    memset(values + thread_capacity, 0, (capacity - thread_capacity) * sizeof *values);
    thread_values = values;
    thread_capacity = capacity;
    return true;
}

static int hook_setspecific(pthread_key_t number, void *value) {
    if (number < FIRST_KEY)
        return pthread_setspecific(number, value);
    size_t index = number - FIRST_KEY;
    const struct key *key = key_at(index);
    if (!key || !key->serial)
        return EINVAL;
    if (index >= thread_capacity && !make_room(index))
        return ENOMEM;
    thread_values[index] = (struct key_value){key->serial, value};
    return 0;
}

/* Runs one key's destructor for the calling thread, and holds the context meanwhile. A context that
 * is being destroyed gets no call. Nor does one that has stopped, since its reset would then find
 * it held. */
static bool destroy_value(size_t index, const struct context *only) {
    struct key_value slot = index < thread_capacity ? thread_values[index] : (struct key_value){0};
    if (!slot.value)
        return false;
    lock();
    const struct key *key = key_at(index);
    struct context *context = key->context;
    void (*destroy)(void *) = key->destroy;
    bool due = key->serial == slot.serial && destroy && (!only || context == only) &&
               !context->life.stop && context_enter_locked(context);
    unlock();
    if (!due)
        return false;
    if (context->containment)
        context->containment->admit(context);
    /* The value is read again, since `admit` may have taken it back to a checkpoint's. */
    slot = thread_values[index];
    thread_values[index].value = NULL;
    if (slot.value && slot.serial == key->serial)
        guarded(context, destroy, slot.value);
    context_leave(context);
    return true;
}

void keys_forget_values(void) {
    free(thread_values);
    thread_values = NULL;
    thread_capacity = 0;
}

static void end_thread(void) {
    bool again = true;
    for (int round = 0; again && round < PTHREAD_DESTRUCTOR_ITERATIONS; round++) {
        again = false;
        for (size_t i = 0; i < thread_capacity; i++)
            again |= destroy_value(i, NULL);
    }
    keys_forget_values();
}

bool keys_destroy_values(struct context *context) {
    struct list indexes = {0};
    bool has_run = false;
    if (!thread_values)
        return false;
    lock();
    list_push_all(&indexes, keys_of(context));
    unlock();
    for (size_t i = 0; i < indexes.count; i++)
        has_run |= destroy_value((uintptr_t)indexes.items[i], context);
    list_free(&indexes);
    return has_run;
}

/* Destroys the unloading thread's values as its end would, so that loading and unloading in a loop
 * leaks nothing. */
static void destroy_own_values(struct context *context) {
    keys_destroy_values(context);
}

/* A saved key, or one thread's saved value of it. An array of these ends with a serial of 0. */
struct saved_key {
    size_t index;
    struct key_value content;
};

static berth_status save_keys(struct context *context, void **out) {
    lock();
    struct saved_key *saved = *out = calloc(keys_of(context)->count + 1, sizeof *saved);
    for (size_t i = 0; saved && i < keys_of(context)->count; i++) {
        size_t index = (uintptr_t)keys_of(context)->items[i];
        if (!key_at(index)->serial)
            continue;
        *saved++ = (struct saved_key){index, {key_at(index)->serial}};
        key_at(index)->saves++;
    }
    unlock();
    return *out ? BERTH_OK : fail_memory();
}

static void discard_keys(struct context *context, void *saved) {
    (void)context;
    lock();
    for (const struct saved_key *each = saved; each->content.serial; each++)
        if (!--key_at(each->index)->saves && !key_at(each->index)->serial)
            delete_locked(each->index);
    unlock();
    free(saved);
}

static berth_status restore_keys(struct context *context, void *saved) {
    lock();
    for (size_t i = keys_of(context)->count; i--;)
        delete_locked((uintptr_t)keys_of(context)->items[i]);
    for (const struct saved_key *each = saved; each->content.serial; each++)
        key_at(each->index)->serial = each->content.serial;
    unlock();
    return BERTH_OK;
}

void *keys_save_values(const struct context *context) {
    lock();
    struct saved_key *all = calloc(keys_of(context)->count + 1, sizeof *all);
    for (size_t i = 0, count = 0; all && i < keys_of(context)->count; i++) {
        size_t index = (uintptr_t)keys_of(context)->items[i];
        if (index < thread_capacity && thread_values[index].serial)
            all[count++] = (struct saved_key){index, thread_values[index]};
    }
    unlock();
    return all;
}

/* The serials are compared, since a saved key may have been deleted and its index be another
 * context's by now. */
bool keys_restore_values(const struct context *context, const void *saved) {
    bool whole = true;
    lock();
    for (size_t i = 0; i < keys_of(context)->count; i++)
        if ((uintptr_t)keys_of(context)->items[i] < thread_capacity)
            thread_values[(uintptr_t)keys_of(context)->items[i]] = (struct key_value){0};
    for (const struct saved_key *each = saved; each && each->content.serial; each++)
        if (key_at(each->index)->serial == each->content.serial &&
            (whole &= each->index < thread_capacity || make_room(each->index)))
            thread_values[each->index] = each->content;
    unlock();
    return whole;
}

const struct resource key_resource = {RESOURCE_STATE(struct list), .destroy = destroy_own_values,
                                      .undo = delete_keys,         .save = save_keys,
                                      .restore = restore_keys,     .discard = discard_keys};

static int hook_tss_create(const struct module *caller, pthread_key_t *out,
                           void (*destroy)(void *)) {
    return hook_key_create(caller, out, destroy) ? thrd_error : thrd_success;
}

static int hook_tss_set(pthread_key_t number, void *value) {
    return hook_setspecific(number, value) ? thrd_error : thrd_success;
}

void key_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WITH_CALLER("pthread_key_create", hook_key_create),
        WITH_CALLER("__pthread_key_create", hook_key_create),
        PASSING("pthread_key_delete", hook_key_delete),
        PLAIN("pthread_getspecific", hook_getspecific),
        PLAIN("__pthread_getspecific", hook_getspecific),
        PLAIN("pthread_setspecific", hook_setspecific),
        PLAIN("__pthread_setspecific", hook_setspecific),
        WITH_CALLER("tss_create", hook_tss_create),
        PASSING("tss_delete", hook_key_delete),
        PLAIN("tss_get", hook_getspecific),
        PLAIN("tss_set", hook_tss_set),
    };
    hooks_add(table, rows, COUNT(rows));
}
