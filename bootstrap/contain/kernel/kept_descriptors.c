/* The steps of descriptor_resource. A checkpoint copies no descriptor, but counts itself in the
 * record's `saves`. When a job closes such a descriptor, it stays open and unseen, and a restore
 * shows it again. */
#include "kept_descriptors.h"

#include "bands.h"
#include "base/error.h"
#include "base/macros.h"
#include "berth.h"
#include "context/context.h"
#include "context/resource.h"
#include "ledger.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct saved_descriptors {
    struct view *views;
    int view_count;
    bool has_view;
    size_t count;
    struct saved_descriptor {
        int real;
        int flags;
        int status_flags; /* -1 if they are not to go back */
        bool is_unseen;
        off_t position; /* -1 if it is not to go back */
        struct timespec changed;
        off_t size;
    } items[];
};

/* Unlike record_of_own, this does not check that the number still has the same file. */
static bool is_recorded(const struct context *context, int real) {
    return record_at(real) && record_at(real)->owner == (uint32_t)context->id;
}

static void release(struct context *context, int real) {
    if (record_of_own(context, real))
        record_release(context, real);
    else if (is_recorded(context, real))
        record_at(real)->owner = 0;
}

static void clear_views(struct context *context) {
    for (int number = 0; number < descriptors_of(context)->views_end; number++)
        view_set(context, number, (struct view){0});
}

void descriptors_close_all(struct context *context) {
    for (int real = 0; real < descriptors_of(context)->owned_end; real++)
        release(context, real);
    clear_views(context);
    for (int number = 0; number <= STDERR_FILENO; number++)
        view_set(context, number, (struct view){CLOSED});
}

/* A forked process has only real descriptors, which go when it ends. */
static void undo(struct context *context) {
    if (!context->life.has_process)
        descriptors_close_all(context);
}

static void free_views(struct context *context) {
    struct descriptors *own = descriptors_of(context);
    if (own->views)
        munmap(own->views, VIEWED * sizeof(struct view));
    memset((void *)own->at_hand, 0, sizeof own->at_hand);
    own->views = NULL;
    own->views_end = 0;
    own->is_executables = false;
    own->has_view = false;
}

static void close_streams(struct context *context) {
    struct descriptors *own = descriptors_of(context);
    for (size_t i = 0; i < COUNT(own->streams); i++)
        if (own->streams[i] && is_recorded(context, own->streams[i])) {
            record_at(own->streams[i])->saves = 0;
            release(context, own->streams[i]);
        }
    free_views(context);
    bands_end(context);
}

static void renew_streams(struct context *context) {
    const struct descriptors *own = descriptors_of(context);
    free_views(context);
    for (int number = 0; number < (int)COUNT(own->streams); number++)
        if (own->streams[number] && is_recorded(context, own->streams[number])) {
            record_at(own->streams[number])->is_in_use = true;
            view_set(context, number,
                     (struct view){ALIAS, .real = (unsigned)own->streams[number] & 0x1fffffff});
        }
}

/* What a restore puts back. The status flags and the position belong to the open file, so they go
 * back only if nobody else shares that. The position of a write-only file never does. */
static struct saved_descriptor describe(int real, const struct record *record) {
    struct stat status;
    struct saved_descriptor item = {real, fcntl(real, F_GETFD), fcntl(real, F_GETFL),
                                    record->is_unseen, -1};
    if (!record->is_unshared)
        item.status_flags = -1;
    else if ((item.status_flags & O_ACCMODE) != O_WRONLY && fstat(real, &status) == 0)
        item = (struct saved_descriptor){real,
                                         item.flags,
                                         item.status_flags,
                                         item.is_unseen,
                                         lseek(real, 0, SEEK_CUR),
                                         status.st_mtim,
                                         status.st_size};
    return item;
}

static berth_status save(struct context *context, void **out) {
    const struct descriptors *own = descriptors_of(context);
    size_t count = 0;
    for (int real = 0; real < own->owned_end; real++)
        count += is_recorded(context, real);
    struct saved_descriptors *saved = *out =
        calloc(1, sizeof *saved + count * sizeof *saved->items);
    if (!saved || !(saved->views = calloc((size_t)own->views_end + 1, sizeof *saved->views)))
        return fail_memory();
    for (; saved->view_count < own->views_end; saved->view_count++)
        saved->views[saved->view_count] = view_of(context, saved->view_count);
    saved->has_view = own->has_view;
    for (int real = 0; real < own->owned_end && saved->count < count; real++) {
        struct record *record = record_of_own(context, real);
        if (!record || !record->is_in_use)
            continue;
        if (record->is_ring)
            return fail(BERTH_INVALID, "it has an io_uring, whose requests cannot be undone");
        saved->items[saved->count++] = describe(real, record);
        record->saves++;
    }
    return BERTH_OK;
}

static void discard(struct context *context, void *argument) {
    struct saved_descriptors *saved = argument;
    for (const struct saved_descriptor *each = saved->items; each < saved->items + saved->count;
         each++) {
        struct record *record = is_recorded(context, each->real) ? record_at(each->real) : NULL;
        if (record && record->saves && !--record->saves && !record->is_in_use)
            release(context, each->real);
    }
    free(saved->views);
    free(saved);
}

/* Whether a file that is open for both reading and writing has changed since the checkpoint. Its
 * position then stays, as a write-only file's does. */
static bool is_being_written(const struct saved_descriptor *item) {
    struct stat status;
    return (item->status_flags & O_ACCMODE) == O_RDWR &&
           (fstat(item->real, &status) != 0 ||
            memcmp(&status.st_mtim, &item->changed, sizeof item->changed) != 0 ||
            status.st_size != item->size);
}

static berth_status bring_back(struct context *context, const struct saved_descriptor *item) {
    struct record *record = record_of_own(context, item->real);
    if (!record || !record->saves)
        return fail(BERTH_SYSTEM, "its descriptor %d has been closed by other code", item->real);
    record->is_in_use = true;
    record->is_unseen = item->is_unseen;
    fcntl(item->real, F_SETFD, item->flags);
    if (item->status_flags >= 0)
        fcntl(item->real, F_SETFL, item->status_flags);
    if (item->position >= 0 && !is_being_written(item))
        lseek(item->real, item->position, SEEK_SET);
    return BERTH_OK;
}

static berth_status restore(struct context *context, void *argument) {
    const struct saved_descriptors *saved = argument;
    const struct saved_descriptor *next = saved->items;
    bool has_view = saved->has_view;
    berth_status status = BERTH_OK;
    clear_views(context);
    /* All come back before any is released, or a later copy of a signalfd would take its feed
     * along. */
    for (size_t i = 0; i < saved->count && !status; i++)
        status = bring_back(context, &saved->items[i]);
    for (int real = 0; real < descriptors_of(context)->owned_end && !status; real++) {
        if (next < saved->items + saved->count && next->real == real) {
            next++;
        } else if (is_recorded(context, real)) {
            release(context, real);
            /* One that is still recorded is kept open, so the view must go on hiding it. */
            has_view |= is_recorded(context, real);
        }
    }
    for (int number = 0; number < saved->view_count; number++)
        view_set(context, number, saved->views[number]);
    descriptors_of(context)->is_executables = false;
    view_set_active(context, has_view);
    return status;
}

const struct resource descriptor_resource = {RESOURCE_STATE(struct descriptors),
                                             .is_contained = true,
                                             .undo = undo,
                                             .free = close_streams,
                                             .reset = renew_streams,
                                             .save = save,
                                             .restore = restore,
                                             .discard = discard};
