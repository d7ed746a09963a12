/* Follows mmap, munmap, mprotect, mremap, madvise, brk, mlock and System V's attachments. Each call
 * is checked against the context's ledger of mappings (heap/mappings.h) and recorded there, under
 * that ledger's lock. New mappings go to the context's own addresses. */
#include "memory_calls.h"

#include "arch/calls.h"
#include "arch/pages.h"
#include "base/macros.h"
#include "call.h"
#include "contain/heap/addresses.h"
#include "contain/heap/mappings.h"
#include "contain/heap/spans.h"
#include "context/context.h"
#include "context/modules.h"
#include "machine.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

enum {
    READ_WRITE = PROT_READ | PROT_WRITE,
    ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS,
    GIVE_UP_LOCKED = 24, /* MADV_DONTNEED_LOCKED */
    DROPPABLE = 8        /* a type of mapping from Linux 6.11, which a fork wipes */
};

struct request {
    uintptr_t start;
    size_t size;
    int access;
    int flags;
    int file;
    uintptr_t offset;
};

static bool is_in_module(const struct context *context, uintptr_t start, uintptr_t end) {
    return context_contains(context, start) && context_contains(context, page_down(end - 1));
}

/* Before a range is replaced with MAP_FIXED or MREMAP_FIXED: reserves the parts that the context
 * does not have yet. False if somebody else has any, since the call would destroy that mapping. */
static bool take_gaps(struct context *context, struct mappings *ledger, uintptr_t start,
                      uintptr_t end) {
    if (is_in_module(context, start, end) ||
        (address_owner(start) == context && address_owner(end - 1) == context))
        return true;
    for (uintptr_t at = start; at < end;) {
        struct mapping next = spans_first_within(&ledger->spans, at, end);
        if (next.start > at &&
            (address_owner(at) || is_failure(SYSTEM_CALL(SYS_mmap, at, next.start - at, PROT_NONE,
                                                         ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0))))
            return false;
        if (next.start > at && mappings_allow(ledger, 0, 0))
            mappings_add(ledger, (struct mapping){at, next.start});
        at = next.end;
    }
    return true;
}

static struct mapping record_of(struct context *context, struct request request) {
    struct mapping mapping = {request.start, request.start + request.size,
                              .access = (uint8_t)request.access};
    int type = request.flags & MAP_TYPE;
    bool has_file = !(request.flags & MAP_ANONYMOUS);
    if (type == MAP_SHARED || type == MAP_SHARED_VALIDATE)
        mapping.kind = MAPPING_SHARED;
    else if (has_file)
        mapping.kind = MAPPING_FILE;
    if (mapping.kind)
        mapping.serial = 2 * ++mappings_of(context)->serials + !has_file;
    if (is_in_module(context, mapping.start, mapping.end))
        mapping.kind = MAPPING_MODULE;
    mapping.marks = (type == DROPPABLE ? MARK_WIPED_ON_FORK : 0) |
                    (request.flags & MAP_LOCKED ? MARK_LOCKED : 0);
    return mapping;
}

static long map_at(struct request request, int placing) {
    return SYSTEM_CALL(SYS_mmap, request.start, request.size, request.access,
                       request.flags | placing, request.file, request.offset);
}

/* mmap without MAP_FIXED. A hint is followed if the address is free and no other context's.
 * Otherwise the mapping goes to the context's own addresses, but the kernel places one that must
 * lie low or has huge pages. */
static long map_anywhere(struct context *context, struct request request) {
    enum {
        HUGE_PAGE = 2 << 20
    };
    const struct context *owner = address_owner(request.start);
    if (request.flags & MAP_FIXED_NOREPLACE)
        return owner && owner != context ? -EEXIST : map_at(request, 0);
    long result = -EEXIST;
    if (request.start && (!owner || owner == context))
        result = map_at(request, MAP_FIXED_NOREPLACE);
    size_t alignment = request.size % HUGE_PAGE ? page_size() : HUGE_PAGE;
    if (is_failure(result) && !(request.flags & (MAP_LOW | MAP_HUGETLB))) {
        request.start = mappings_find_room(context, request.size + alignment - page_size(), 0);
        request.start = (request.start + alignment - 1) & -alignment;
        return request.start ? map_at(request, MAP_FIXED_NOREPLACE) : -ENOMEM;
    }
    request.start = 0;
    return is_failure(result) ? map_at(request, 0) : result;
}

static long map(struct context *context, struct request request) {
    struct mappings *ledger = mappings_of(context);
    bool is_fixed = (request.flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == MAP_FIXED;
    if (!request.size || (is_fixed && page_offset(request.start)))
        return -EINVAL;
    request.size = page_up(request.size);
    uintptr_t end = request.start + request.size;
    bool counts = (request.flags & MAP_ANONYMOUS) && (request.access & PROT_WRITE);
    if (!request.size || (is_fixed && end < request.start) ||
        !mappings_allow(ledger, counts ? request.size : 0,
                        is_fixed ? mappings_charge(ledger, request.start, end, 0) : 0) ||
        (is_fixed && !take_gaps(context, ledger, request.start, end)))
        return -ENOMEM;
    if (is_fixed)
        FOR_EACH_PIECE (piece, &ledger->spans, request.start, end)
            if (mappings_park(ledger, piece))
                mappings_remove(ledger, piece.start, piece.end);
    long result = is_fixed ? map_at(request, 0) : map_anywhere(context, request);
    request.start = (uintptr_t)result;
    if (!is_failure(result))
        mappings_add(ledger, record_of(context, request));
    return result;
}

static long map_zeros(struct context *context, uintptr_t start, uintptr_t end, int access) {
    return map(context, (struct request){start, end - start, access, ANONYMOUS | MAP_FIXED, -1});
}

static long unmap(struct mappings *ledger, uintptr_t start, uintptr_t end) {
    if (page_offset(start) || end <= start)
        return -EINVAL;
    if (!mappings_allow(ledger, 0, 0))
        return -ENOMEM;
    mappings_unmap(ledger, start, end);
    return 0;
}

/* Changes the access and the marks that the ledger has for a range. An `access` of -1 keeps
 * that. */
static void change(struct mappings *ledger, uintptr_t start, uintptr_t end, int access,
                   unsigned added, unsigned removed) {
    FOR_EACH_PIECE (piece, &ledger->spans, start, end) {
        piece.access = access < 0 ? piece.access : (uint8_t)access;
        piece.marks = (uint16_t)((piece.marks | added) & ~removed);
        if (mappings_allow(ledger, 0, 0))
            mappings_add(ledger, piece);
    }
}

/* mprotect is not confined to the ledger, since the context may also protect memory that it has
 * been lent. Pages of its modules enter the ledger once it has changed their access. */
static long protect(struct call *call, uintptr_t start, uintptr_t end) {
    struct mappings *ledger = mappings_of(call->context);
    int access = (int)call->a[2] & (READ_WRITE | PROT_EXEC);
    if (!mappings_allow(ledger, mappings_charge(ledger, start, end, access & PROT_WRITE),
                        mappings_charge(ledger, start, end, 0)))
        return -ENOMEM;
    long result = call_now(call);
    if (result == 0 && start < end && is_in_module(call->context, start, end))
        for (uintptr_t at = start; at < end && mappings_allow(ledger, 0, 0);) {
            struct mapping next = spans_first_within(&ledger->spans, at, end);
            if (next.start > at)
                mappings_add(ledger, (struct mapping){at, next.start, .kind = MAPPING_MODULE});
            at = next.end;
        }
    if (result == 0)
        change(ledger, start, end, access, 0, 0);
    return result;
}

static long move(struct context *context, struct mapping old, size_t size, uintptr_t to,
                 int flags) {
    long result = SYSTEM_CALL(SYS_mremap, old.start, old.end - old.start, size, flags, to);
    if (is_failure(result))
        return result;
    if (!(flags & MREMAP_DONTUNMAP))
        mappings_remove(mappings_of(context), old.start, old.end);
    old.start = (uintptr_t)result;
    old.end = old.start + size;
    mappings_add(mappings_of(context), old);
    return result;
}

/* Makes a range one anonymous mapping, with the same contents. */
static bool make_anonymous(struct context *context, struct mapping range) {
    size_t size = range.end - range.start;
    void *copy = mmap(NULL, size, READ_WRITE, ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return false;
    mprotect((void *)range.start, size, range.access | PROT_READ);
    mprotect(memcpy(copy, (void *)range.start, size), size, range.access);
    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, range.start);
    mapping_apply_marks(range, 0);
    change(mappings_of(context), range.start, range.end, -1, 0, MARK_COPY);
    return true;
}

/* Makes those pages of a range anonymous again that are now mapped from a checkpoint's file. */
static bool leave_copy(struct context *context, uintptr_t start, uintptr_t end) {
    FOR_EACH_PIECE (piece, &mappings_of(context)->spans, start, end)
        if ((piece.marks & MARK_COPY) && !make_anonymous(context, piece))
            return false;
    return true;
}

/* Prepares a range for mremap. The kernel resizes only what it knows as one mapping, and a
 * checkpoint or a restore may have split the context's mapping into several. */
static bool join_pieces(struct context *context, struct mapping range) {
    uintptr_t at = range.start;
    unsigned marks = 0;
    FOR_EACH_PIECE (piece, &mappings_of(context)->spans, range.start, range.end) {
        at = piece.start == at && piece.kind == MAPPING_ANONYMOUS && piece.access == range.access
                 ? piece.end
                 : at;
        marks |= piece.marks;
    }
    if (at < range.end || !(marks & MARK_SAVED))
        return leave_copy(context, range.start, range.end);
    if (!make_anonymous(context, range))
        return false;
    change(mappings_of(context), range.start, range.end, -1, 0, MARK_SAVED);
    return true;
}

static long remap(struct context *context, const uintptr_t *a) {
    struct mappings *ledger = mappings_of(context);
    int flags = (int)a[3];
    size_t size = page_up(a[2]);
    uintptr_t end = a[0] + page_up(a[1]);
    struct mapping old = spans_first_within(&ledger->spans, a[0], end + !a[1]);
    if (page_offset(a[0]) || !size)
        return -EINVAL;
    if (old.start != a[0] || old.kind == MAPPING_MODULE)
        return -EFAULT;
    if (a[0] + size <= end && !(flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)))
        return a[0] + size == end || unmap(ledger, a[0] + size, end) == 0 ? (long)a[0] : -ENOMEM;
    if (old.kind >= MAPPING_FILE && (old.marks & MARK_SAVED))
        ledger->no_way_back = "its code has moved or resized a mapping of a file";
    size_t before = mappings_charge(ledger, a[0], end, 0);
    if ((old.kind == MAPPING_FILE && (old.marks & MARK_COPY)) ||
        !mappings_allow(ledger, before ? size : 0, flags & MREMAP_DONTUNMAP ? 0 : before))
        return -ENOMEM;
    old.end = end;
    if (!join_pieces(context, old))
        return -ENOMEM;
    old.marks &= (uint16_t) ~(MARK_COPY | (old.kind == MAPPING_ANONYMOUS ? MARK_SAVED : 0));
    if (flags & MREMAP_FIXED)
        return take_gaps(context, ledger, a[4], a[4] + size) ? move(context, old, size, a[4], flags)
                                                             : -ENOMEM;
    long result = -ENOMEM;
    if (a[1] && !(flags & MREMAP_DONTUNMAP) &&
        address_owner(a[0] + size - 1) == address_owner(a[0]))
        result = move(context, old, size, 0, 0);
    uintptr_t to =
        result == -ENOMEM && (flags & MREMAP_MAYMOVE) ? mappings_find_room(context, size, 0) : 0;
    return to ? move(context, old, size, to, flags | MREMAP_FIXED) : result;
}

static long zero_piece(const struct call *call, struct mapping piece) {
    if ((piece.marks & MARK_LOCKED) && (int)call->a[2] != GIVE_UP_LOCKED)
        return -EINVAL;
    long result = map_zeros(call->context, piece.start, piece.end, piece.access);
    if (is_failure(result))
        return result;
    mapping_apply_marks(piece, 0);
    change(mappings_of(call->context), piece.start, piece.end, -1,
           piece.marks & (ADVICE_MARKS | MARK_SAVED), 0);
    return result;
}

/* MADV_DONTNEED and its kin. A page that is mapped from a checkpoint's file would come back with
 * the file's contents, and not as zeros. So such pages are replaced by new ones. */
static long discard_pages(struct call *call, uintptr_t start, uintptr_t end) {
    struct mappings *ledger = mappings_of(call->context);
    uintptr_t at = start;
    long result = 0;
    FOR_EACH_PIECE (piece, &ledger->spans, start, end) {
        at = piece.start == at ? piece.end : at;
        if (!(piece.marks & MARK_COPY))
            result = SYSTEM_CALL(SYS_madvise, piece.start, piece.end - piece.start, call->a[2]);
        else if (piece.kind == MAPPING_FILE)
            result = -EINVAL;
        else
            result = zero_piece(call, piece);
        if (is_failure(result))
            return result;
        /* Its contents have changed without a write. Recording it again sets MARK_CHANGED. */
        if (!(piece.access & PROT_WRITE))
            change(ledger, piece.start, piece.end, -1, 0, 0);
    }
    if (at == end)
        return 0;
    bool is_own = address_owner(start) == call->context || is_in_module(call->context, start, end);
    return is_own ? call_now(call) : -ENOMEM;
}

static long advise(struct call *call, uintptr_t start, uintptr_t end) {
    static const struct {
        int on, off;
        unsigned mark;
    } marks[] = {{MADV_DONTDUMP, MADV_DODUMP, MARK_NO_DUMP},
                 {MADV_DONTFORK, MADV_DOFORK, MARK_NO_FORK},
                 {MADV_WIPEONFORK, MADV_KEEPONFORK, MARK_WIPED_ON_FORK}};
    int advice = (int)call->a[2];
    if (page_offset(start) || end < start)
        return -EINVAL;
    if (advice == MADV_DONTNEED || advice == GIVE_UP_LOCKED || advice == MADV_FREE ||
        advice == MADV_REMOVE)
        return discard_pages(call, start, end);
    if (advice == MADV_WIPEONFORK && !leave_copy(call->context, start, end))
        return -ENOMEM;
    long result = call_now(call);
    for (size_t i = 0; result == 0 && i < COUNT(marks); i++)
        if (advice == marks[i].on || advice == marks[i].off)
            change(mappings_of(call->context), start, end, -1, marks[i].mark,
                   advice == marks[i].off ? marks[i].mark : 0);
    return result;
}

/* brk. The process's own break is the host's, so the context's heap is a mapping in the lower half
 * of its first granule. As in the kernel, a failure gives the old break. */
static long set_break(struct context *context, uintptr_t wanted) {
    struct mappings *ledger = mappings_of(context);
    uintptr_t start = ((const struct claim *)ledger->claims.items[0])->start;
    uintptr_t end = page_up(ledger->use.program_break);
    long result = wanted >= start && wanted < start + GRANULE / 2 - GRANULE / 16 ? 0 : -ENOMEM;
    if (!result && page_up(wanted) < end)
        result = unmap(ledger, page_up(wanted), end);
    else if (!result && page_up(wanted) > end)
        result = map(context, (struct request){end, page_up(wanted) - end, READ_WRITE,
                                               ANONYMOUS | MAP_FIXED_NOREPLACE, -1});
    if (!is_failure(result))
        ledger->use.program_break = wanted;
    return (long)ledger->use.program_break;
}

static long attach(struct call *call) {
    struct shmid_ds segment = {0};
    long result = SYSTEM_CALL(SYS_shmctl, call->a[0], IPC_STAT, &segment);
    if (result || (call->a[2] & SHM_REMAP) || !mappings_allow(mappings_of(call->context), 0, 0))
        return result ? result : -EINVAL;
    struct request request = {(uintptr_t)call_now(call), page_up(segment.shm_segsz),
                              call->a[2] & SHM_RDONLY ? PROT_READ : READ_WRITE, MAP_SHARED};
    if (is_failure((long)request.start))
        return (long)request.start;
    struct mapping mapping = record_of(call->context, request);
    mapping.marks |= MARK_SEGMENT;
    mappings_add(mappings_of(call->context), mapping);
    return (long)request.start;
}

/* mprotect or munmap may have cut the segment into pieces, which all have its serial. */
static long detach(struct mappings *ledger, uintptr_t start) {
    struct mapping first = spans_first_within(&ledger->spans, start, UINTPTR_MAX);
    if (first.start != start || !(first.marks & MARK_SEGMENT))
        return -EINVAL;
    FOR_EACH_PIECE (piece, &ledger->spans, start, UINTPTR_MAX)
        if (piece.serial == first.serial && unmap(ledger, piece.start, piece.end) != 0)
            return -ENOMEM;
    return 0;
}

static long follow(struct call *call, struct mappings *ledger) {
    const uintptr_t *a = call->a;
    uintptr_t end = page_up(a[0] + a[1]);
    switch (call->number) {
    case SYS_mmap:
        return map(call->context,
                   (struct request){a[0], a[1], (int)a[2], (int)a[3], (int)a[4], a[5]});
    case SYS_munmap:
        return unmap(ledger, a[0], end);
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        return protect(call, a[0], end);
    case SYS_mremap:
        return remap(call->context, a);
    case SYS_madvise:
        return advise(call, a[0], end);
    case SYS_brk:
        return set_break(call->context, a[0]);
    case SYS_shmat:
        return attach(call);
    case SYS_shmdt:
        return detach(ledger, a[0]);
    }
    long result = call_now(call);
    if (result == 0)
        change(ledger, page_down(a[0]), end, -1, MARK_LOCKED,
               call->number == SYS_munlock ? MARK_LOCKED : 0);
    return result;
}

long memory_call(struct call *call) {
    struct mappings *ledger = mappings_lock(call->context);
    long result = follow(call, ledger);
    mappings_unlock(ledger);
    return result;
}
