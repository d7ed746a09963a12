/* glibc allocates a thread's block of a module's data from the host's heap, at the first use. A
 * hook on __tls_get_addr then moves the block into the context, where an overrun harms nobody
 * else. */
#include "thread_data.h"

#include "arch/calls.h"
#include "arch/pages.h"
#include "base/list.h"
#include "base/macros.h"
#include "berth.h"
#include "contain/heap/mappings.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/members.h"
#include "context/modules.h"
#include "elf/file.h"
#include "glibc/shelter.h"
#include "glibc/thread_blocks.h"
#include "image/hook.h"
#include "image/module.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Room for one module's data. A member keeps it for a later thread, and for a later module with the
 * same TLS id. */
struct block {
    size_t id;
    size_t size;
    void *start;
};

static void *room_for(struct context *context, size_t id, size_t size) {
    enum {
        GAP = 1 << 20
    };
    struct member *member = member_of(context);
    for (size_t i = 0; member && i < member->blocks.count; i++) {
        const struct block *block = member->blocks.items[i];
        if (block->id == id && block->size >= size)
            return block->start;
    }
    uintptr_t start = member ? mappings_set_aside(context, page_up(size), GAP) : 0;
    struct block *block = start ? malloc(sizeof *block) : NULL;
    if (block)
        *block = (struct block){id, page_up(size), (void *)start};
    return block && list_push_owned(&member->blocks, block) ? block->start : NULL;
}

static size_t id_of(const struct module *module) {
    size_t id = 0;
    if (module->image && module_elf(module)->tls_size)
        dlinfo(module->map, RTLD_DI_TLS_MODID, &id);
    return id;
}

static void move_block(struct context *context, const struct module *module, size_t id) {
    struct thread_block *block = thread_block_of(id);
    const Elf64_Phdr *segment = elf_segment(module_elf(module), PT_TLS);
    void *room = segment->p_align <= page_size() ? room_for(context, id, segment->p_memsz) : NULL;
    if (!room)
        return;
    void *old = block->to_free;
    *block = (struct thread_block){memcpy(room, block->start, segment->p_memsz)};
    free(old);
}

/* A thread that has come through a bare pointer has no frame, and keeps the block where glibc has
 * put it. */
static berth_status move_new_block(void *id) {
    struct context *context = innermost_frame() ? innermost_frame()->context : NULL;
    if (!context || !context->containment)
        return BERTH_OK;
    modules_begin_reading(context);
    FOR_EACH_MODULE (module, context)
        if (id_of(module) == (size_t)id)
            move_block(context, module, (size_t)id);
    modules_end_reading(context);
    return BERTH_OK;
}

/* Replaces __tls_get_addr. It moves a block only if this very call has allocated it, since the
 * module may hold pointers into an older one. */
static void *address_in_block(const size_t index[2]) {
    const void *before = thread_block_start(index[0]);
    void *address = thread_local_address(index[0], index[1]);
    if (USUALLY(!thread_block_of(index[0])->to_free || thread_block_of(index[0])->start == before))
        return address;
    int error = errno;
    call_sheltered(move_new_block, (void *)index[0]);
    errno = error;
    return (char *)thread_block_of(index[0])->start + index[1];
}

void *thread_data_of(const struct module *module) {
    size_t id = id_of(module);
    const void *before = thread_block_start(id);
    if (id && thread_local_address(id, 0) != before && thread_block_of(id)->to_free)
        move_block(module->context, module, id);
    return id ? thread_local_address(id, 0) : NULL;
}

void thread_data_hooks(struct hook_table *table) {
    const struct hook rows[] = {PLAIN("__tls_get_addr", address_in_block)};
    hooks_add(table, rows, COUNT(rows));
}
