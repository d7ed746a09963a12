/* Stores the records in one array for the process, indexed by the real number, and the views in one
 * array for each context. Each is mapped once and never moves, so no lock is needed to read it. */
#include "ledger.h"

#include "arch/calls.h"
#include "base/error.h"
#include "base/lock_files.h"
#include "berth.h"
#include "context/context.h"
#include "context/resource.h"
#include "descriptors.h"
#include "gates.h"
#include "kept_descriptors.h"
#include "signals/state.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>

static _Atomic(void *) records;
static atomic_int records_end;

berth_status descriptors_prepare(void) {
    return map_once(&records, TRACKED * sizeof(struct record))
               ? BERTH_OK
               : fail_system("cannot make the table of descriptors");
}

struct descriptors *descriptors_of(const struct context *context) {
    return resource_state(context, &descriptor_resource);
}

struct record *record_at(int real) {
    return real >= 0 && real < records_end ? (struct record *)records + real : NULL;
}

static void raise_to(atomic_int *end, int value) {
    for (int old = *end; old < value && !atomic_compare_exchange_weak(end, &old, value);) {
    }
}

/* The host may close a descriptor without berth's knowledge, and open another at its number,
 * perhaps of the same inode. So berth also **marks** the open file, by naming SIGIO as its signal,
 * which changes nothing. The identity is a hash of inode and device, above two bits: bit 1 says
 * that the file has a signal set, and bit 0 keeps the identity from being 0. */
uint32_t identity_of(int real, bool marks) {
    struct stat status = {0};
    if (SYSTEM_CALL(SYS_fstat, real, &status) != 0)
        return 0;
    long signal = SYSTEM_CALL(SYS_fcntl, real, F_GETSIG);
    if (marks && signal == 0)
        SYSTEM_CALL(SYS_fcntl, real, F_SETSIG, SIGIO);
    return (uint32_t)(status.st_ino * 31 + status.st_dev) << 2 | (marks || signal ? 3 : 1);
}

struct record *record_of_own(const struct context *context, int real) {
    struct record *record = record_at(real);
    if (!record || record->owner != (uint32_t)context->id)
        return NULL;
    uint32_t identity = identity_of(real, false);
    return identity && (identity | (record->has_signal ? 2 : 0)) == record->identity ? record
                                                                                     : NULL;
}

void record_own(struct context *context, int real, bool is_unshared, bool is_unseen) {
    if (real >= TRACKED)
        return;
    raise_to(&records_end, real + 1);
    raise_to(&descriptors_of(context)->owned_end, real + 1);
    *record_at(real) = (struct record){
        (uint32_t)context->id, identity_of(real, true), 0, is_unseen, true, is_unshared};
    if (is_unseen)
        view_set_active(context, true);
}

/* Whether `other` is in use by the same context, for the same open file. */
static bool is_copy(const struct record *other, const struct record *record) {
    return other != record && other->owner == record->owner && other->is_in_use &&
           other->identity == record->identity;
}

int record_feed(const struct record *record) {
    for (int real = 0; !record->feed && real < records_end; real++)
        if (is_copy(record_at(real), record) && record_at(real)->feed)
            return record_at(real)->feed;
    return record->feed;
}

/* A signalfd's feed goes with the last copy of that signalfd. */
static void pass_on_feed(struct context *context, const struct record *record) {
    for (int real = 0; real < records_end; real++)
        if (is_copy(record_at(real), record)) {
            record_at(real)->feed = record->feed;
            return;
        }
    signals_forget_feed(context, record->feed);
    record_release(context, record->feed);
}

long record_release(struct context *context, int real) {
    struct record *record = record_at(real);
    if (record->feed && record_of_own(context, record->feed))
        pass_on_feed(context, record);
    if (record->saves) {
        lock_files_drop_for(context, real);
        record->is_in_use = false;
        record->is_unseen = true;
        view_set_active(context, true);
        return 0;
    }
    record->owner = 0;
    return lock_files_take_over(context, real) ? 0 : SYSTEM_CALL(SYS_close, real);
}

int records_limit(void) {
    return records_end;
}

static _Atomic struct view *place_of(const struct context *context, int number) {
    struct descriptors *own = descriptors_of(context);
    if (number < VIEWED_AT_HAND)
        return &own->at_hand[number];
    return (_Atomic struct view *)own->views + number;
}

struct view view_of(const struct context *context, int number) {
    bool is_listed = number >= 0 && number < descriptors_of(context)->views_end;
    return is_listed ? *place_of(context, number) : (struct view){0};
}

bool view_has_room(struct context *context, int number) {
    return number >= 0 && number < VIEWED &&
           (number < VIEWED_AT_HAND ||
            map_once(&descriptors_of(context)->views, VIEWED * sizeof(struct view)));
}

struct view view_set(struct context *context, int number, struct view view) {
    if (view.meaning == AS_IT_IS ? view_of(context, number).meaning == AS_IT_IS
                                 : !view_has_room(context, number))
        return (struct view){0};
    raise_to(&descriptors_of(context)->views_end, number + 1);
    if (view.meaning == CLOSED || view.meaning == ALIAS)
        view_set_active(context, true);
    return atomic_exchange(place_of(context, number), view);
}

void view_set_active(struct context *context, bool has_view) {
    if (descriptors_of(context)->has_view == has_view)
        return;
    descriptors_of(context)->has_view = has_view;
    gates_set(context, has_view ? GATES_WITH_VIEW : GATES_PLAIN);
}
