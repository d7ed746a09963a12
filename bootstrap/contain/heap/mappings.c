/* Keeps a context's ledger, and finds room for its mappings in the granules that it has claimed.
 * The context's own mmap, munmap and brk arrive in kernel/memory_calls.c, which records them
 * here. */
#include "mappings.h"

#include "addresses.h"
#include "arch/pages.h"
#include "base/error.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "berth.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/resource.h"
#include "elf/file.h"
#include "glibc/shelter.h"
#include "image/module.h"
#include "spans.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    READ_WRITE = PROT_READ | PROT_WRITE,
    IN_PLACE = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE
};

struct mappings *mappings_lock(struct context *context) {
    forks_hold_off();
    pthread_mutex_lock(&mappings_of(context)->lock);
    return mappings_of(context);
}

void mappings_unlock(struct mappings *ledger) {
    pthread_mutex_unlock(&ledger->lock);
    forks_allow();
}

static uintptr_t end_of_claim(const struct claim *claim) {
    return claim->start + claim->count * GRANULE;
}

/* A new claim joins the last one if it can. */
static bool add_claim(struct context *context, size_t size) {
    struct list *claims = &mappings_of(context)->claims;
    struct claim *last = claims->count ? claims->items[claims->count - 1] : NULL;
    struct claim next = {.count = (size + GRANULE - 1) / GRANULE};
    if (!(next.start = addresses_claim(context, last ? end_of_claim(last) : 0, next.count)))
        return false;
    if (last && next.start == end_of_claim(last)) {
        last->count += next.count;
        return true;
    }
    if (!list_push_owned(claims, malloc(sizeof next))) {
        addresses_release(context, next.start, next.count);
        return false;
    }
    *(struct claim *)claims->items[claims->count - 1] = next;
    return true;
}

/* The lower half of the first granule is kept for the heap, which grows there by brk. */
uintptr_t mappings_begin(struct context *context) {
    struct mappings *ledger = mappings_of(context);
    if (!add_claim(context, GRANULE))
        return 0;
    ledger->use.program_break = ((struct claim *)ledger->claims.items[0])->start;
    ledger->cursor = ledger->use.program_break + GRANULE / 2;
    return ledger->use.program_break;
}

static uintptr_t first_gap(const struct spans *spans, uintptr_t start, uintptr_t end, size_t size) {
    for (size_t i = spans_find(spans, start); i < spans->count; i++) {
        if (spans->items[i].start >= start + size)
            break;
        start = spans->items[i].end;
    }
    return start <= end && size <= end - start ? start : 0;
}

/* Searches the claim that has the address `from`, from there on. For 0 it searches all claims. */
static uintptr_t room_from(const struct mappings *ledger, uintptr_t from, size_t size) {
    uintptr_t found = 0;
    for (size_t i = 0; i < ledger->claims.count && !found; i++) {
        const struct claim *claim = ledger->claims.items[i];
        uintptr_t start = claim->start + (i ? 0 : GRANULE / 2);
        if (!from || (from >= start && from < end_of_claim(claim)))
            found = first_gap(&ledger->spans, from ? from : start, end_of_claim(claim), size);
    }
    return found;
}

/* The search goes on from the last mapping, so that addresses are not soon used again. */
uintptr_t mappings_find_room(struct context *context, size_t size, size_t gap) {
    struct mappings *ledger = mappings_of(context);
    if (size > PTRDIFF_MAX / 2)
        return 0;
    size_t whole = size + 2 * gap;
    uintptr_t start = room_from(ledger, ledger->cursor, whole);
    if (!start && !(start = room_from(ledger, 0, whole)) && add_claim(context, whole))
        start = room_from(ledger, 0, whole);
    if (start)
        ledger->cursor = start + whole;
    return start ? start + gap : 0;
}

/* An odd serial means shared memory without a file, which counts as anonymous. */
static size_t charge_of(struct mapping piece, int more_access) {
    bool is_anonymous =
        piece.kind == MAPPING_ANONYMOUS || (piece.kind == MAPPING_SHARED && piece.serial % 2);
    return is_anonymous && ((piece.access | more_access) & PROT_WRITE) ? piece.end - piece.start
                                                                       : 0;
}

size_t mappings_charge(const struct mappings *ledger, uintptr_t start, uintptr_t end,
                       int more_access) {
    size_t size = 0;
    FOR_EACH_PIECE (piece, &ledger->spans, start, end)
        size += charge_of(piece, more_access);
    return size;
}

bool mappings_allow(struct mappings *ledger, size_t added, size_t removed) {
    bool fits = !ledger->limit || added <= removed ||
                (added - removed <= ledger->limit &&
                 ledger->use.charged <= ledger->limit - (added - removed));
    return fits && spans_reserve(&ledger->spans, 4);
}

void mappings_remove(struct mappings *ledger, uintptr_t start, uintptr_t end) {
    ledger->use.charged -= mappings_charge(ledger, start, end, 0);
    spans_remove(&ledger->spans, start, end);
}

void mappings_add(struct mappings *ledger, struct mapping mapping) {
    mapping.marks |= MARK_CHANGED | (mapping.access & PROT_WRITE ? MARK_WAS_WRITABLE : 0);
    mappings_remove(ledger, mapping.start, mapping.end);
    spans_add(&ledger->spans, mapping);
    ledger->use.charged += charge_of(mapping, 0);
    if (ledger->use.charged > ledger->peak)
        ledger->peak = ledger->use.charged;
}

void mapping_apply_marks(struct mapping piece, unsigned present_marks) {
    static const struct {
        unsigned mark;
        int on, off;
    } advice[] = {{MARK_NO_DUMP, MADV_DONTDUMP, MADV_DODUMP},
                  {MARK_NO_FORK, MADV_DONTFORK, MADV_DOFORK},
                  {MARK_WIPED_ON_FORK, MADV_WIPEONFORK, MADV_KEEPONFORK}};
    unsigned changed = piece.marks ^ present_marks;
    size_t size = piece.end - piece.start;
    for (size_t i = 0; i < COUNT(advice); i++)
        if (changed & advice[i].mark)
            madvise((void *)piece.start, size,
                    piece.marks & advice[i].mark ? advice[i].on : advice[i].off);
    if (changed & MARK_LOCKED)
        (piece.marks & MARK_LOCKED ? mlock : munlock)((void *)piece.start, size);
}

bool mappings_park(struct mappings *ledger, struct mapping piece) {
    size_t size = piece.end - piece.start;
    if (piece.kind < MAPPING_FILE || (piece.marks & (MARK_SAVED | MARK_COPY)) != MARK_SAVED)
        return false;
    struct parked_mapping *parked = malloc(sizeof *parked);
    void *place = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (parked && place != MAP_FAILED && list_reserve(&ledger->parked, 1) &&
        mremap((void *)piece.start, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place) {
        mprotect(place, size, PROT_NONE);
        *parked = (struct parked_mapping){piece, (uintptr_t)place};
        return list_push(&ledger->parked, parked);
    }
    if (place != MAP_FAILED)
        munmap(place, size);
    free(parked);
    return false;
}

void mappings_unmap(struct mappings *ledger, uintptr_t start, uintptr_t end) {
    FOR_EACH_PIECE (piece, &ledger->spans, start, end) {
        if (piece.kind == MAPPING_MODULE) {
            mprotect((void *)piece.start, piece.end - piece.start, piece.access = PROT_NONE);
            mappings_add(ledger, piece);
            continue;
        }
        if (!mappings_park(ledger, piece))
            munmap((void *)piece.start, piece.end - piece.start);
        mappings_remove(ledger, piece.start, piece.end);
    }
}

bool mappings_add_module(struct context *context, uintptr_t start, uintptr_t end, int access) {
    struct mappings *ledger = mappings_lock(context);
    bool has_room = mappings_allow(ledger, 0, 0);
    if (has_room && start < end)
        mappings_add(ledger, (struct mapping){start, end, 0, 0, (uint8_t)access, MAPPING_MODULE});
    mappings_unlock(ledger);
    return has_room;
}

struct stack_bounds mappings_add_stack(struct context *context, size_t size) {
    struct mappings *ledger = mappings_lock(context);
    uintptr_t start =
        mappings_allow(ledger, 0, 0) ? mappings_find_room(context, size, GRANULE / 1024) : 0;
    if (start && mmap((void *)start, size, READ_WRITE, IN_PLACE | MAP_STACK, -1, 0) == MAP_FAILED)
        start = 0;
    if (start)
        mappings_add(ledger,
                     (struct mapping){start, start + size, 0, 0, READ_WRITE, MAPPING_STACK});
    mappings_unlock(ledger);
    return (struct stack_bounds){start, start ? start + size : 0};
}

/* Claims more granules for mappings_set_aside, just below the heap's if those are free. */
static bool renew_aside(struct context *context, struct mappings *ledger, size_t size) {
    struct claim *claim = malloc(sizeof *claim);
    if (!list_push_owned(&ledger->aside, claim))
        return false;
    claim->count = (size + GRANULE - 1) / GRANULE;
    claim->start = addresses_claim(
        context, ((struct claim *)ledger->claims.items[0])->start - claim->count * GRANULE,
        claim->count);
    if (!claim->start) {
        free(list_pop(&ledger->aside));
        return false;
    }
    ledger->aside_cursor = claim->start;
    ledger->aside_end = end_of_claim(claim);
    return true;
}

uintptr_t mappings_set_aside(struct context *context, size_t size, size_t gap) {
    struct mappings *ledger = mappings_lock(context);
    size_t whole = gap + size + page_size();
    uintptr_t start = 0;
    if (whole > size &&
        (whole <= ledger->aside_end - ledger->aside_cursor || renew_aside(context, ledger, whole)))
        start = ledger->aside_cursor + gap;
    if (start && mmap((void *)start, size, READ_WRITE, IN_PLACE | MAP_STACK, -1, 0) == MAP_FAILED)
        start = 0;
    ledger->aside_cursor += start ? whole : 0;
    mappings_unlock(ledger);
    return start;
}

/* Records the pages of a module that stay writable: its writable segments, less the RELRO range
 * that glibc has protected. */
static bool add_segments(struct context *context, const struct module *module) {
    const struct elf *elf = module_elf(module);
    const Elf64_Phdr *relro = elf_segment(elf, PT_GNU_RELRO);
    uintptr_t gap = module->base + (relro ? page_down(relro->p_vaddr) : 0);
    uintptr_t gap_end = module->base + (relro ? page_down(relro->p_vaddr + relro->p_memsz) : 0);
    for (const Elf64_Phdr *load = elf->segments; load < elf->segments + elf->segment_count;
         load++) {
        uintptr_t start = module->base + page_down(load->p_vaddr);
        uintptr_t end = module->base + page_up(load->p_vaddr + load->p_memsz);
        int access = READ_WRITE | (load->p_flags & PF_X ? PROT_EXEC : 0);
        if (load->p_type == PT_LOAD && (load->p_flags & PF_W) &&
            !(mappings_add_module(context, start, gap < end ? gap : end, access) &&
              mappings_add_module(context, gap_end > start ? gap_end : start, end, access)))
            return false;
    }
    return true;
}

static berth_status add_batch(struct context *context, const struct batch *batch) {
    for (size_t i = 0; i < batch->job.fresh.count; i++)
        if (!add_segments(context, batch->job.fresh.items[i]))
            return fail_memory();
    return BERTH_OK;
}

static void forget_module(struct context *context, const struct module *module) {
    struct mappings *ledger = mappings_lock(context);
    mappings_remove(ledger, module->base + page_down(module_elf(module)->memory_start),
                    module->base + page_up(module_elf(module)->memory_end));
    mappings_unlock(ledger);
}

static void release_claims(struct context *context, struct list *claims, bool unmaps) {
    for (struct claim *claim; (claim = list_pop(claims)); free(claim)) {
        if (unmaps)
            munmap((void *)claim->start, claim->count * GRANULE);
        addresses_release(context, claim->start, claim->count);
    }
    list_free(claims);
}

/* It reads none of the context's memory, so no damage there can keep the context from unloading. */
static void unmap_all(struct context *context) {
    struct mappings *ledger = mappings_of(context);
    for (const struct mapping *each = ledger->spans.items;
         ledger->spans.count && each < ledger->spans.items + ledger->spans.count; each++)
        if (each->kind != MAPPING_MODULE)
            munmap((void *)each->start, each->end - each->start);
    release_claims(context, &ledger->claims, false);
    release_claims(context, &ledger->aside, true);
    spans_free(&ledger->spans);
    list_free(&ledger->parked);
    *ledger = (struct mappings){.limit = ledger->limit};
}

const struct resource mapping_resource = {
    RESOURCE_STATE(struct mappings), .is_contained = true, .linked = add_batch,
    .unlinking = forget_module,      .free = unmap_all,    .reset = unmap_all};
