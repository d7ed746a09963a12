#include "saved_memory.h"

#include "arch/pages.h"
#include "areas.h"
#include "base/error.h"
#include "checkpoint.h"
#include "contain/heap/allocation.h"
#include "contain/heap/arena.h"
#include "contain/heap/heap.h"
#include "contain/heap/regions.h"
#include "contain/heap/spans.h"
#include "contain/kernel/mappings.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/resource.h"
#include "context/saved_modules.h"
#include "elf/file.h"
#include "image/module.h"

#include <stdlib.h>
#include <sys/mman.h>

struct saved_memory {
    struct areas areas;
    struct spans spans;
    struct program_break program_break;
    struct arena *arena;
    size_t used;
};

struct memory_state {
    struct saved_memory *kept;
    bool has_odd_pages; /* in its heap or modules, whose protection or mapping only it knows */
};

static struct memory_state *state_of(const struct context *context) {
    return resource_state(context, &saved_memory_resource);
}

static const struct areas *kept_areas(const struct context *context) {
    return state_of(context)->kept ? &state_of(context)->kept->areas : NULL;
}

/* The first saved area in the range; or NULL. */
static struct area *area_within(const struct context *context, uintptr_t start, uintptr_t end) {
    const struct areas *areas = kept_areas(context);
    struct area *area = areas && start < end ? areas_from(areas, start) : NULL;
    return area && area < areas->items + areas->count && area->start < end ? area : NULL;
}

bool memory_is_saved(const struct context *context, uintptr_t start, uintptr_t end) {
    return area_within(context, start, end) != NULL;
}

bool memory_has_left_its_file(const struct context *context, uintptr_t start, uintptr_t end) {
    for (struct area *area; (area = area_within(context, start, end)); start = area->end)
        if (area->kind == AREA_MODULE_DATA || area->kind == AREA_WRITTEN_FILE)
            return true;
    return false;
}

static bool is_all_saved(const struct context *context, uintptr_t start, uintptr_t end) {
    for (struct area *area; (area = area_within(context, start, end)) && area->start <= start;)
        start = area->end;
    return start >= end;
}

void memory_disturb(struct context *context, uintptr_t start, uintptr_t end, bool is_replaced) {
    bool is_in_module = context_contains(context, start);
    state_of(context)->has_odd_pages |= is_in_module || region_at((void *)start);
    if (is_in_module && !is_all_saved(context, start, end) && !is_in_unsaved_module(context, start))
        checkpoint_lose(context, "its code has changed the protection of a module's own pages");
    for (struct area *area; (area = area_within(context, start, end)); start = area->end) {
        area->is_disturbed = true;
        if (is_replaced && area->kind >= AREA_SHARED_MEMORY)
            checkpoint_lose(context, "its code has moved or replaced a mapping of a file");
    }
}

int memory_unmap(struct context *context, uintptr_t start, uintptr_t end) {
    struct area *area = area_within(context, start, end);
    if (!area)
        return munmap((void *)start, end - start);
    for (; area; area = area_within(context, start, end)) {
        uintptr_t first = area->start > start ? area->start : start;
        uintptr_t after = area->end < end ? area->end : end;
        area->is_disturbed = true;
        if ((first > start && munmap((void *)start, first - start) != 0) ||
            mprotect((void *)first, after - first, PROT_NONE) != 0)
            return -1;
        start = after;
    }
    return start < end ? munmap((void *)start, end - start) : 0;
}

static bool add_data(struct areas *areas, const struct module *module, const Elf64_Phdr *load,
                     uint64_t start, uint64_t end) {
    int access = PROT_READ | PROT_WRITE | (load->p_flags & PF_X ? PROT_EXEC : 0);
    uint64_t zeros = page_up(load->p_vaddr + load->p_filesz);
    zeros = zeros < start ? start : zeros > end ? end : zeros;
    return areas_add(areas, module->base + start, module->base + zeros, access, AREA_MODULE_DATA) &&
           areas_add(areas, module->base + zeros, module->base + end, access, AREA_ANONYMOUS);
}

/* Its writable segments, but for what glibc has made read-only. */
static bool add_module(struct areas *areas, const struct module *module) {
    const struct elf *elf = module_elf(module);
    const Elf64_Phdr *relro = elf_segment(elf, PT_GNU_RELRO);
    uint64_t gap = relro ? page_down(relro->p_vaddr) : 0;
    uint64_t gap_end = relro ? page_down(relro->p_vaddr + relro->p_memsz) : 0;
    for (const Elf64_Phdr *load = elf->segments; load < elf->segments + elf->segment_count;
         load++) {
        uint64_t start = page_down(load->p_vaddr);
        uint64_t end = page_up(load->p_vaddr + load->p_memsz);
        if (load->p_type == PT_LOAD && (load->p_flags & PF_W) &&
            !(add_data(areas, module, load, start, gap < end ? gap : end) &&
              add_data(areas, module, load, gap_end > start ? gap_end : start, end)))
            return false;
    }
    return true;
}

static enum area_kind kind_of(const struct mapping *mapping) {
    if (mapping->is_anonymous)
        return mapping->is_shared ? AREA_SHARED_MEMORY : AREA_ANONYMOUS;
    return mapping->was_writable && !mapping->is_shared ? AREA_WRITTEN_FILE : AREA_FILE;
}

static bool copy_spans(struct spans *to, const struct spans *from) {
    to->count = 0;
    if (!spans_reserve(to, from->count))
        return false;
    for (; to->count < from->count; to->count++)
        to->items[to->count] = from->items[to->count];
    return true;
}

static bool list_areas(struct context *context, struct saved_memory *saved) {
    const struct region *region = NULL;
    bool whole = copy_spans(&saved->spans, &mappings_of(context)->spans);
    FOR_EACH_MODULE (module, context)
        whole = whole && (!module->image || add_module(&saved->areas, module));
    LIST_FOREACH (region, &heap_of(context)->regions, link)
        whole = whole &&
                (region_is_vacant(region) || areas_add(&saved->areas, (uintptr_t)region->start,
                                                       (uintptr_t)region->start + region->size,
                                                       PROT_READ | PROT_WRITE, AREA_ANONYMOUS));
    for (size_t i = 0; whole && i < saved->spans.count; i++) {
        const struct mapping *each = &saved->spans.items[i];
        whole = areas_add(&saved->areas, each->start, each->end, each->access, kind_of(each));
    }
    return whole;
}

static berth_status save(struct context *context, void **out) {
    const struct heap *heap = heap_of(context);
    if (state_of(context)->has_odd_pages)
        return fail(BERTH_INVALID, "its code has changed the protection of its heap or a module");
    struct saved_memory *saved = *out = malloc(sizeof *saved);
    if (saved)
        *saved =
            (struct saved_memory){NO_AREAS, .program_break = mappings_of(context)->program_break,
                                  .arena = heap->arena, .used = heap->budget.used};
    return saved && list_areas(context, saved) ? areas_copy(&saved->areas, kept_areas(context))
                                               : fail_memory();
}

static void unmap_beyond(const struct spans *spans, const struct spans *kept) {
    for (size_t i = 0; i < spans->count; i++) {
        uintptr_t start = spans->items[i].start;
        uintptr_t end = spans->items[i].end;
        for (size_t at = spans_find(kept, start); start < end; at++) {
            bool is_last = at == kept->count || kept->items[at].start >= end;
            uintptr_t until = is_last ? end : kept->items[at].start;
            if (until > start)
                munmap((void *)start, until - start);
            start = is_last ? end : kept->items[at].end;
        }
    }
}

static void keep(struct context *context, void *argument) {
    struct saved_memory *saved = argument;
    if (state_of(context)->kept)
        unmap_beyond(&state_of(context)->kept->spans, &mappings_of(context)->spans);
    heap_keep_regions(heap_of(context), saved != NULL);
    if ((state_of(context)->kept = saved))
        areas_track(&saved->areas);
}

static berth_status restore(struct context *context, void *argument) {
    struct saved_memory *saved = argument;
    struct mappings *mappings = mappings_of(context);
    unmap_beyond(&mappings->spans, &saved->spans);
    if (!copy_spans(&mappings->spans, &saved->spans))
        return fail_memory();
    mappings->program_break = saved->program_break;
    state_of(context)->has_odd_pages = false;
    heap_go_back(heap_of(context), saved->arena, saved->used);
    return areas_restore(&saved->areas);
}

static void discard(void *argument) {
    struct saved_memory *saved = argument;
    areas_free(&saved->areas);
    spans_free(&saved->spans);
    free(saved);
}

const struct resource saved_memory_resource = {RESOURCE_STATE(struct memory_state),
                                               .is_contained = true,
                                               .save = save,
                                               .keep = keep,
                                               .restore = restore,
                                               .discard = discard};
