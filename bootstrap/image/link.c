/* Takes a set of images from the cache or writes one, and links it with one dlopen. Then it does
 * what the images have kept from glibc, relocations and code, and gives each module its real name
 * in glibc's list. It also finds out whether a closed set has really gone. */
#include "link.h"

#include "arch/pages.h"
#include "base/error.h"
#include "base/kept_file.h"
#include "base/list.h"
#include "base/memory_file.h"
#include "base/tools.h"
#include "code_pages.h"
#include "glibc/complaints.h"
#include "glibc/libraries.h"
#include "glibc/link_maps.h"
#include "glibc/static_tls.h"
#include "image.h"
#include "link_errors.h"
#include "module.h"
#include "object/object.h"
#include "relocations.h"
#include "rewrite.h"
#include "scope_image.h"
#include "set_cache.h"
#include "set_files.h"
#include "shared.h"
#include "tls_needs.h"
#include "valgrind.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* RTLD_DEEPBIND puts the local scope first. The images name no library of glibc's, so malloc and
 * environ stay the host's. bindings.c deals with a `share` library, which does name libc. */
static int open_flags(const struct link_job *job, const struct image_set *set) {
    return RTLD_LOCAL | (job->host_first ? 0 : RTLD_DEEPBIND) | (set->lazy ? RTLD_LAZY : RTLD_NOW);
}

static void assign_images(const struct link_job *job, struct image_set *set) {
    for (size_t i = 0; i < job->fresh.count; i++) {
        struct module *module = job->fresh.items[i];
        module->image = set ? &set->images[i] : NULL;
        if (set)
            set->images[i].module = module;
    }
}

static berth_status write_images(const struct link_job *job, struct image_set *set) {
    berth_status status = link_check_thread_locals(job);
    status = status ? status : image_set_create_files(set);
    for (struct image *image = set->images; image < set->images + set->count && !status; image++) {
        if (!(status = image_set_begin_writing(set, image)))
            status = image->module ? image_write(image, job) : image_write_scope(image, job);
        image_set_end_writing(set, image);
    }
    return status;
}

/* Many plugins use libm without naming it. Opening it only for them spares the rest the time. */
static bool add_libm(void) {
    struct shared *libm = NULL;
    return shared_open(LIBM_SO, NULL, &libm) == BERTH_OK;
}

static berth_status try_open(const struct link_job *job, struct image_set *set,
                             struct link_failure *failure) {
    const char *root = set->images[set->count > job->fresh.count ? job->fresh.count : 0].name;
    errno = 0;
    if ((set->handle = libc_dlopen(root, open_flags(job, set))))
        return BERTH_OK;
    const char *complaint = dlerror();
    complaint = complaint ? complaint : "out of memory";
    bool half_mapped = complaint_kind(complaint) == COMPLAINT_NO_MEMORY;
    berth_status status = link_explain_failure(job, set, complaint, failure);
    if (half_mapped)
        image_set_unmap_leftovers(set);
    return status;
}

/* After an undefined symbol it tries again with libm, and then with lazy binding if the job allows
 * that. */
static berth_status open_set(const struct link_job *job, struct image_set *set,
                             struct link_failure *failure) {
    set->lazy = false;
    berth_status status = try_open(job, set, failure);
    if (status && failure->culprit && add_libm())
        status = try_open(job, set, failure);
    set->lazy = status && failure->culprit && job->lazy;
    return set->lazy ? try_open(job, set, failure) : status;
}

static struct image *image_named(struct image_set *set, const char *name) {
    for (size_t i = 0; i < set->count; i++)
        if (strcmp(set->images[i].name, name) == 0)
            return &set->images[i];
    return NULL;
}

/* Finds each image's link map and base. One dlopen appends its maps side by side. Only the links
 * between them are read: the rest of the list changes under other threads' loads. */
static berth_status find_maps(struct image_set *set) {
    struct link_map *map = NULL;
    dlinfo(set->handle, RTLD_DI_LINKMAP, &map);
    for (size_t found = 0;; map = map->l_next) {
        struct image *image = map ? image_named(set, map->l_name) : NULL;
        if (!image)
            return fail(BERTH_SYSTEM, "the dynamic linker did not list the modules that it loaded");
        image->map = map;
        image->base = image->mapped = map->l_addr;
        if (image->module) {
            image->module->map = map;
            image->module->base = map->l_addr;
            image->mapped += module_elf(image->module)->memory_start;
        }
        if (++found == set->count)
            return BERTH_OK;
    }
}

/* The name that a module gets in glibc's list: its real path with "/." in front. With the plain
 * path, the host's own dlopen of that file would get this instance. An image that is no module gets
 * an empty name, so that debuggers pass it over. After the name's NUL lies the image's serial
 * number, by which is_mapped knows it. */
static char *name_to_show(const struct image *image, const char *path) {
    const char *prefix = "";
    if (*path)
        prefix = *path == '/' ? "/." : "/./";
    char *name = malloc(strlen(prefix) + strlen(path) + 1 + sizeof image->serial);
    if (name)
        memcpy(stpcpy(stpcpy(name, prefix), path) + 1, &image->serial, sizeof image->serial);
    return name;
}

static void show_name(struct image *image, char *name) {
    free(image->glibc_name);
    image->glibc_name = link_map_rename(image->map, image->shown_name = name);
}

/* Applies the deferred relocations, and maps the object's code. A file that is used in place is
 * mapped even if the image has a copy of the code, so that /proc/self/maps names it. */
static bool relocate_and_map_code(const struct image_set *set, const struct image *image) {
    const struct object *object = image->module->object;
    bool maps_code = image->without_code || (!object->snapshot && !object->elf.text_relocations &&
                                             !set->folder && kept_file_is_open(&object->source));
    return (!image->defers || module_finish_relocations(image->module)) &&
           (!maps_code || module_map_code(image->module));
}

/* Opens the set, in such a way that its static TLS can be regained if tls_needs.h has a bound for
 * that. */
static berth_status map_set(const struct link_job *job, struct image_set *set,
                            struct link_failure *failure) {
    struct tls_change change = {0};
    struct list extents = {0};
    size_t most = job_static_tls(job);
    change.alignment = most ? job_tls_alignment(job) : 1;
    bool regains = most && static_tls_begin_open(&change, most);
    berth_status status = open_set(job, set, failure);
    status = status ? status : find_maps(set);
    if (regains && !status && static_tls_needs_extents(&change))
        job_list_tls_extents(job, &extents);
    if (regains)
        set->static_tls = static_tls_end_open(&change, &extents);
    if (!most && !status)
        job_note_static_tls(job);
    list_free(&extents);
    return status;
}

static berth_status finish_linking(const struct link_job *job, struct image_set *set) {
    berth_status status = BERTH_OK;
    for (size_t i = 0; i < job->fresh.count && !status; i++)
        if (!relocate_and_map_code(set, &set->images[i]))
            status = fail_system("cannot map %s", module_path(job->fresh.items[i]));
    for (size_t i = 0; i < job->fresh.count && !status && running_on_valgrind(); i++)
        valgrind_read_symbols(job->fresh.items[i]);
    return status;
}

/* The names are allocated before the dlopen. Running out of memory afterwards would call for a
 * dlclose, which fails without memory too. */
static berth_status map_and_name(const struct link_job *job, struct image_set *set,
                                 struct link_failure *failure) {
    struct list names = {0};
    berth_status status = list_reserve(&names, set->count) ? BERTH_OK : fail_memory();
    for (size_t i = 0; i < set->count && !status; i++) {
        char *name = name_to_show(&set->images[i],
                                  set->images[i].module ? module_path(set->images[i].module) : "");
        status = name && list_push(&names, name) ? BERTH_OK : fail_memory();
    }
    status = status ? status : map_set(job, set, failure);
    status = status ? status : finish_linking(job, set);
    for (size_t i = 0; i < names.count; i++)
        if (status)
            free(names.items[i]);
        else
            show_name(&set->images[i], names.items[i]);
    list_free(&names);
    link_maps_tell_debugger();
    return status;
}

berth_status link_modules(const struct link_job *job, struct image_set **out,
                          struct link_failure *failure) {
    struct image_set *set = NULL;
    bool written = false;
    berth_status status = image_set_acquire(job, &set, &written);
    if (status)
        return status;
    assign_images(job, set);
    status = written ? BERTH_OK : write_images(job, set);
    status = status ? status : map_and_name(job, set, failure);
    if (status) {
        /* New images may work where these have not. Cached ones are out of reach once the host has
         * changed its user or its root folder, and memory files may have been refused as code. */
        bool try_anew = !set->handle && (written || image_set_was_refused_as_code(set));
        image_set_close(set);
        assign_images(job, NULL);
        image_set_discard(set);
        return try_anew ? link_modules(job, out, failure) : status;
    }
    image_set_settle(set, job->cache);
    *out = set;
    return BERTH_OK;
}

static berth_status write_outline(const struct outline *outline, struct image_set *set) {
    berth_status status = image_set_create_files(set);
    status = status ? status : image_set_begin_writing(set, set->images);
    int file = set->images[0].file.number;
    bool whole = !status && write_fully(file, "", 1, (off_t)outline->size - 1, file_size_limit());
    for (const struct span *part = outline->parts;
         whole && part < outline->parts + outline->part_count; part++)
        whole = write_fully(file, outline->bytes + part->start, part->end - part->start,
                            (off_t)part->start, UINT64_MAX);
    return status || whole ? status : fail_system("cannot write an image of %s", outline->path);
}

berth_status link_outline(const struct outline *outline, struct image_set **out) {
    struct image_set *set = *out = image_set_single();
    char *name = set ? name_to_show(set->images, outline->path) : NULL;
    berth_status status = name ? write_outline(outline, set) : fail_memory();
    errno = 0;
    if (!status && !(set->handle = libc_dlopen(set->images[0].name, RTLD_NOW | RTLD_LOCAL))) {
        const char *complaint = dlerror();
        errno = !complaint || complaint_kind(complaint) == COMPLAINT_NO_MEMORY ? ENOMEM : errno;
        status = fail_system("cannot link a copy of %s", outline->path);
        image_set_unmap_leftovers(set);
    }
    status = status ? status : find_maps(set);
    if (!status && !outline->map(set->images[0].base))
        status = fail_system("cannot map a copy of %s", outline->path);
    if (status) {
        free(name);
        return status;
    }
    /* glibc matches files by inode, and a file system reuses the inode of a file that has gone.
     * `map` has replaced the file's pages, so this mapping keeps the file in being once it is
     * unlinked. */
    if (set->folder)
        set->anchor =
            mmap(NULL, page_size(), PROT_NONE, MAP_PRIVATE, set->images[0].file.number, 0);
    show_name(set->images, name);
    image_set_close_files(set);
    link_maps_tell_debugger();
    return BERTH_OK;
}

void image_set_close(struct image_set *set) {
    struct tls_span taken = set->static_tls;
    if (taken.end)
        static_tls_begin_close();
    if (set->handle)
        host_dlclose(set->handle);
    set->handle = NULL;
    if (!taken.end)
        return;
    bool is_gone = !image_set_survivor(set);
    set->static_tls = (struct tls_span){0};
    static_tls_end_close(is_gone ? taken : (struct tls_span){0});
}

static int is_image(struct dl_phdr_info *info, size_t size, void *argument) {
    const struct image *image = argument;
    const char *name = info->dlpi_name;
    (void)size;
    if (name != image->shown_name)
        return strcmp(name, image->name) == 0;
    return info->dlpi_addr == image->base &&
           memcmp(name + strlen(name) + 1, &image->serial, sizeof image->serial) == 0;
}

/* If nothing is mapped at the image's address, it has gone. Otherwise glibc's list decides, since
 * something else may have been mapped there since. */
static bool is_mapped(const struct image *image) {
    unsigned char resident = 0; /* with msync, valgrind would report the empty address */
    if (mincore((void *)image->mapped, page_size(), &resident) != 0 && errno == ENOMEM)
        return false;
    return link_maps_iterate(is_image, (void *)image) != 0;
}

const struct image *image_set_survivor(const struct image_set *set) {
    for (size_t i = 0; i < set->count; i++)
        if (is_mapped(&set->images[i]))
            return &set->images[i];
    return NULL;
}

/* A module that glibc has loaded as a dependency lacks the search list that dlsym needs. Opening it
 * by name makes that list, which stays after the dlclose. */
void *module_real_handle(const struct module *module) {
    if (module->sharing == BERTH_MODULE_SHARED)
        return module->shared->handle;
    void *handle = libc_dlopen(module->image->name, RTLD_NOW | RTLD_NOLOAD);
    if (handle)
        host_dlclose(handle);
    return handle;
}

/* glibc knows a library that was opened by its path under no other name than its soname. So for
 * another name this loads an empty module, which has that as its soname and needs the library. */
berth_status link_name_shared(const struct shared *shared, const char *name) {
    void *known = host_dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (known) {
        host_dlclose(known);
        return BERTH_OK;
    }
    dlerror();
    struct image_set *set = image_set_single();
    if (!set)
        return fail_memory();
    struct list needed = {(void *[]){(void *)shared->path}, 1, 1};
    berth_status status = image_set_create_files(set);
    status = status ? status : image_set_begin_writing(set, set->images);
    status = status ? status : image_write_empty(set->images, &needed, name);
    if (!status && !host_dlopen(set->images[0].name, RTLD_NOW | RTLD_LOCAL))
        status =
            fail(BERTH_SYSTEM, "cannot make %s known as %s: %s", shared->path, name, dlerror());
    image_set_release(set);
    return status;
}
