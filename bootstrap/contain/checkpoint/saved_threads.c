#include "saved_threads.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "contain/stop/visitors.h"
#include "context/context.h"
#include "context/modules.h"
#include "hooks/keys.h"
#include "image/module.h"

#include <stdlib.h>
#include <string.h>

struct saved_block {
    void *address;
    size_t size;
    char bytes[];
};

struct saved_thread {
    const struct visitor *visitor; /* which passes to a later thread, and this record with it */
    uint64_t thread;
    bool is_saved; /* for the present checkpoint */
    bool is_stale; /* a restore has come since it was last in the context */
    struct list blocks;
    struct list key_values;
};

static uint64_t own_number(void) {
    static _Atomic uint64_t numbers;
    static THREAD_LOCAL uint64_t own;
    return own ? own : (own = ++numbers);
}

static struct saved_thread *own_record(struct list *threads) {
    const struct visitor *visitor = visitor_self();
    struct saved_thread *own = NULL;
    lock();
    for (size_t i = 0; !own && i < threads->count; i++)
        own = ((struct saved_thread *)threads->items[i])->visitor == visitor ? threads->items[i]
                                                                             : NULL;
    if (!own && visitor && list_push_owned(threads, calloc(1, sizeof *own)))
        (own = threads->items[threads->count - 1])->visitor = visitor;
    unlock();
    if (own && own->thread != own_number()) {
        own->thread = own_number();
        own->is_saved = own->is_stale = false;
    }
    return own;
}

static bool save_block(struct list *blocks, const struct module *module) {
    size_t size = module_elf(module)->tls_size;
    struct saved_block *block = malloc(sizeof *block + size);
    if (block) {
        *block = (struct saved_block){module_thread_data(module), size};
        memcpy(block->bytes, block->address, size);
    }
    return list_push_owned(blocks, block);
}

/* A thread that comes late finds modules that are not the checkpoint's. */
static bool save(struct context *context, struct saved_thread *own) {
    list_free_with_items(&own->blocks);
    lock();
    const struct batch *batch = context->modules.batches;
    while (batch && !batch->is_saved)
        batch = batch->previous;
    unlock();
    for (; batch; batch = batch->previous)
        for (size_t i = 0; i < batch->job.fresh.count; i++)
            if (module_elf(batch->job.fresh.items[i])->tls_size &&
                !save_block(&own->blocks, batch->job.fresh.items[i]))
                return false;
    return keys_save_values(context, &own->key_values);
}

static bool put_back(const struct saved_thread *own) {
    for (size_t i = 0; i < own->blocks.count; i++) {
        const struct saved_block *block = own->blocks.items[i];
        memcpy(block->address, block->bytes, block->size);
    }
    return keys_restore_values(&own->key_values);
}

bool thread_catch_up(struct context *context, struct list *threads) {
    struct saved_thread *own = own_record(threads);
    if (!own || (own->is_stale && !put_back(own)))
        return false;
    own->is_stale = false;
    return own->is_saved || (own->is_saved = save(context, own));
}

void threads_note_checkpoint(const struct list *threads) {
    for (size_t i = 0; i < threads->count; i++)
        ((struct saved_thread *)threads->items[i])->is_saved = false;
}

void threads_note_restore(const struct list *threads) {
    for (size_t i = 0; i < threads->count; i++) {
        struct saved_thread *each = threads->items[i];
        each->is_stale |= each->is_saved;
    }
}

void threads_forget(struct list *threads) {
    for (size_t i = 0; i < threads->count; i++) {
        struct saved_thread *each = threads->items[i];
        list_free_with_items(&each->blocks);
        list_free(&each->key_values);
    }
    list_free_with_items(threads);
}
