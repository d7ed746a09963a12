/* Finds a set by its **signature**, a list of words that has all that the images' contents depend
 * on. A cached set keeps its files open, and serves one load at a time. Idle sets are dropped by
 * number, size and age, the least recently used first. */
#include "set_cache.h"

#include "arch/pages.h"
#include "base/error.h"
#include "base/kept_file.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "code_pages.h"
#include "image.h"
#include "module.h"
#include "set_files.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MAX_IDLE_IMAGES = 48,
    MAX_IDLE_BYTES = 128 << 20,
    MAX_ALIKE = 8 /* so that a thousand instances of one file do not take every descriptor */
};

static struct list cached; /* least recently used first */
static unsigned epoch;
static _Atomic uint64_t serials;
static atomic_uint generation;

/* Whether the images must have their code, since IFUNC resolvers run it or text relocations change
 * it while glibc links. */
static bool linker_needs_code(const struct link_job *job) {
    for (size_t i = 0; i < job->fresh.count; i++)
        if (module_elf(job->fresh.items[i])->linker_needs_code)
            return true;
    return false;
}

static bool can_share_code(const struct module *module) {
    return module->object->mapped && kept_file_is_open(&module->object->source);
}

/* A module's word in a signature. The two low bits tell apart a shared library, an image linked
 * earlier, and a member of this set. */
static uint64_t identify(const struct link_job *job, const struct module *module) {
    if (module->sharing == BERTH_MODULE_SHARED)
        return (uintptr_t)module->shared << 2;
    if (module->image)
        return module->image->serial << 2 | 1;
    uint64_t index = 0;
    while (job->fresh.items[index] != module)
        index++;
    return index << 2 | 2;
}

/* Makes the job's signature. That starts with a word for each fresh module, whose low bit says that
 * the image leaves out its code. */
static uint64_t *sign(const struct link_job *job, size_t *length) {
    *length = job->fresh.count + (job->needs_scope_image ? job->scope.count : 0) + 2;
    for (size_t i = 0; i < job->fresh.count; i++)
        *length += ((const struct module *)job->fresh.items[i])->needed_count;
    uint64_t *signature = malloc(*length * sizeof *signature);
    if (!signature)
        return NULL;
    bool needs_code = linker_needs_code(job);
    uint64_t *next = signature + job->fresh.count;
    /* A set that is not to be cached must not be taken from the cache either. */
    *next++ = job->fresh.count << 3 | (uint64_t)!job->cache << 2 | (uint64_t)job->lazy << 1 |
              job->in_executable;
    *next++ = job->libc ? job->libc->base : 0;
    for (size_t i = 0; i < job->fresh.count; i++) {
        const struct module *module = job->fresh.items[i];
        signature[i] = module->object->serial << 1 | (!needs_code && can_share_code(module));
        for (size_t n = 0; n < module->needed_count; n++)
            *next++ = identify(job, module->needed[n]);
    }
    for (size_t i = 0; job->needs_scope_image && i < job->scope.count; i++)
        *next++ = identify(job, job->scope.items[i]);
    return signature;
}

static struct image_set *take(const uint64_t *signature, size_t length) {
    struct image_set *found = NULL;
    lock();
    for (size_t i = cached.count; i-- && !found;) {
        struct image_set *set = cached.items[i];
        if (!set->in_use && set->generation == generation && set->signature_length == length &&
            memcmp(set->signature, signature, length * sizeof *signature) == 0)
            found = set;
    }
    if (found)
        found->in_use = true;
    unlock();
    return found;
}

/* A number for the calling thread. Unlike a thread's id, it is never reused. */
static uint64_t thread_serial(void) {
    static THREAD_LOCAL uint64_t own;
    return own ? own : (own = ++serials);
}

/* Whether each image's name still leads to its file. The name goes through the descriptors of the
 * thread that made it, which may have ended, or have a table of its own. */
static bool files_are_open(const struct image_set *set) {
    bool is_maker = set->thread == thread_serial();
    for (const struct image *image = set->images; image < set->images + set->count; image++)
        if (!(is_maker ? kept_file_is_open(&image->file)
                       : kept_file_is_at(&image->file, image->name)))
            return false;
    return true;
}

static struct image_set *image_set_new(const struct link_job *job, uint64_t *signature,
                                       size_t length) {
    size_t count = job->fresh.count + job->needs_scope_image;
    struct image_set *set = calloc(1, sizeof *set + count * sizeof *set->images);
    if (!set)
        return NULL;
    *set = (struct image_set){.signature = signature,
                              .signature_length = length,
                              .generation = generation,
                              .thread = thread_serial(),
                              .in_use = true,
                              .count = count};
    for (size_t i = 0; i < count; i++) {
        bool without_code = i < job->fresh.count && (signature[i] & 1);
        set->images[i] =
            (struct image){.serial = ++serials, .file = NO_FILE, .without_code = without_code};
        if (i < job->fresh.count)
            set->bytes +=
                ((const struct module *)job->fresh.items[i])->object->size / (without_code ? 4 : 1);
    }
    return set;
}

struct image_set *image_set_single(void) {
    struct image_set *set = calloc(1, sizeof *set + sizeof *set->images);
    if (!set)
        return NULL;
    set->count = 1;
    set->images[0] = (struct image){.serial = ++serials, .file = NO_FILE};
    return set;
}

berth_status image_set_acquire(const struct link_job *job, struct image_set **out, bool *written) {
    size_t length = 0;
    uint64_t *signature = sign(job, &length);
    if (!signature)
        return fail_memory();
    while ((*out = take(signature, length)) && !files_are_open(*out))
        image_set_discard(*out);
    *written = *out != NULL;
    if (!*out && (*out = image_set_new(job, signature, length)))
        return BERTH_OK;
    free(signature);
    return *out ? BERTH_OK : fail_memory();
}

static bool admit(struct image_set *set) {
    size_t alike = 0;
    for (size_t i = 0; i < cached.count; i++) {
        const struct image_set *other = cached.items[i];
        alike += other->in_use && other->signature[0] == set->signature[0];
    }
    if (set->folder || alike >= MAX_ALIKE || set->count > MAX_IDLE_IMAGES)
        return false;
    for (size_t i = 0; i < set->count; i++)
        if (!kept_file_keep(&set->images[i].file))
            return false;
    return list_push(&cached, set);
}

void image_set_settle(struct image_set *set, bool cache) {
    if (set->cached)
        return;
    lock();
    set->cached = cache && admit(set);
    unlock();
    for (size_t i = 0; cache && !set->cached && !set->lazy && !set->folder && i < set->count; i++)
        if (set->images[i].module)
            image_shrink(&set->images[i]);
    if (!set->cached)
        image_set_close_files(set);
}

static void image_set_free(struct image_set *set) {
    image_set_close_files(set);
    for (size_t i = 0; i < set->count; i++) {
        free(set->images[i].name);
        free(set->images[i].glibc_name);
        list_free(&set->images[i].kept);
        list_free(&set->images[i].kept_plt);
    }
    free(set->signature);
    free(set);
}

void image_set_discard(struct image_set *set) {
    lock();
    list_remove(&cached, set);
    unlock();
    image_set_free(set);
}

static struct image_set *next_to_evict(unsigned collections) {
    struct image_set *oldest = NULL;
    size_t images = 0;
    size_t bytes = 0;
    for (size_t i = cached.count; i--;) {
        struct image_set *set = cached.items[i];
        if (set->in_use)
            continue;
        if (set->generation != generation)
            return set;
        oldest = set;
        images += set->count;
        bytes += set->bytes;
    }
    bool goes = images > MAX_IDLE_IMAGES || bytes > MAX_IDLE_BYTES ||
                (oldest && epoch - oldest->last_used > collections);
    return goes ? oldest : NULL;
}

static void evict(unsigned collections) {
    for (;;) {
        lock();
        struct image_set *set = next_to_evict(collections);
        list_remove(&cached, set);
        if (!cached.count)
            list_free(&cached);
        unlock();
        if (!set)
            return;
        image_set_free(set);
    }
}

void image_set_release(struct image_set *set) {
    if (set->anchor && set->anchor != MAP_FAILED)
        munmap(set->anchor, page_size());
    if (!set->cached) {
        image_set_free(set);
        return;
    }
    lock();
    set->in_use = false;
    set->last_used = epoch;
    list_remove(&cached, set);
    list_push(&cached, set);
    unlock();
    evict(UINT32_MAX);
}

void set_cache_age(unsigned collections) {
    lock();
    epoch++;
    unlock();
    evict(collections);
}

void set_cache_forget_after_fork(void) {
    generation++;
}
