/* A snapshot has a copy of each module's thread-local block, and the values of the keys. It counts
 * its references, since all checkpoints that are taken while a thread stays outside share one. */
#include "snapshots.h"

#include "base/list.h"
#include "contain/libc/thread_data.h"
#include "context/context.h"
#include "context/members.h"
#include "context/modules.h"
#include "elf/file.h"
#include "hooks/keys.h"
#include "image/module.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct saved_block {
    const struct module *module;
    size_t size;
    char bytes[];
};

struct snapshot {
    atomic_uint references;
    struct list blocks;
    void *key_values;
};

static struct snapshot *retain(struct snapshot *snapshot) {
    if (snapshot)
        snapshot->references++;
    return snapshot;
}

void snapshot_release(struct snapshot *snapshot) {
    if (!snapshot || --snapshot->references)
        return;
    list_free_with_items(&snapshot->blocks);
    free(snapshot->key_values);
    free(snapshot);
}

void snapshots_forget(struct member *member) {
    snapshot_release(member->history.owed);
    snapshot_release(member->history.due);
    member->history = (struct thread_history){.serial = member->serial};
}

/* If the member has passed to another thread, the last thread's history is dropped first. */
static struct thread_history *history_of(struct member *member) {
    if (member->history.serial != member->serial)
        snapshots_forget(member);
    return &member->history;
}

bool snapshot_promise(struct member *member, struct snapshot **out) {
    struct thread_history *history = history_of(member);
    if (!history->is_stale && !history->owed &&
        !(history->owed = retain(calloc(1, sizeof *history->owed))))
        return false;
    *out = retain(history->is_stale ? history->due : history->owed);
    return true;
}

/* If the thread still owes this very snapshot, its data has not changed since, and nothing is
 * due. */
void snapshot_make_due(struct member *member, struct snapshot *snapshot) {
    struct thread_history *history = history_of(member);
    snapshot_release(history->due);
    history->is_stale = !snapshot || snapshot != history->owed;
    history->due = history->is_stale ? retain(snapshot) : NULL;
}

static bool save_block(struct list *blocks, const struct module *module) {
    size_t size = module_elf(module)->tls_size;
    struct saved_block *block = malloc(sizeof *block + size);
    if (block) {
        *block = (struct saved_block){module, size};
        memcpy(block->bytes, thread_data_of(module), size);
    }
    return list_push_owned(blocks, block);
}

static bool fill(struct context *context, struct snapshot *snapshot) {
    const struct list *batches = &context->modules.saved_batches;
    for (size_t i = 0; i < batches->count; i++) {
        const struct list *modules = &((const struct batch *)batches->items[i])->job.fresh;
        for (size_t j = 0; j < modules->count; j++)
            if (module_elf(modules->items[j])->tls_size &&
                !save_block(&snapshot->blocks, modules->items[j]))
                return false;
    }
    return (snapshot->key_values = keys_save_values(context)) != NULL;
}

/* Without a saved block, the module's variables get their first values. */
static void restore_block(const struct snapshot *snapshot, const struct module *module) {
    const Elf64_Phdr *segment = elf_segment(module_elf(module), PT_TLS);
    char *data = thread_data_of(module);
    for (size_t i = 0; snapshot && i < snapshot->blocks.count; i++) {
        const struct saved_block *block = snapshot->blocks.items[i];
        if (block->module == module && block->size == module_elf(module)->tls_size) {
            memcpy(data, block->bytes, block->size);
            return;
        }
    }
    memset(mempcpy(data, (void *)(module->base + segment->p_vaddr), segment->p_filesz), 0,
           segment->p_memsz - segment->p_filesz);
}

static bool apply(struct context *context, const struct snapshot *snapshot) {
    modules_begin_reading(context);
    FOR_EACH_MODULE (module, context)
        if (module->image && module_elf(module)->tls_size)
            restore_block(snapshot, module);
    modules_end_reading(context);
    return keys_restore_values(context, snapshot ? snapshot->key_values : NULL);
}

/* An owed snapshot that only the member refers to has lost its checkpoints, and is not filled. */
bool snapshots_catch_up(struct context *context, struct member *member) {
    const struct thread_history *history = history_of(member);
    bool is_whole =
        !history->owed || history->owed->references == 1 || fill(context, history->owed);
    is_whole &= !history->is_stale || apply(context, history->due);
    snapshots_forget(member);
    return is_whole;
}
