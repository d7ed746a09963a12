/* Where images live: in memory files that glibc opens through /proc, or, where that cannot be,
 * in a private temporary folder for as long as linking takes. */
#include "set_files.h"

#include "arch/pages.h"
#include "base/error.h"
#include "base/kept_file.h"
#include "base/macros.h"
#include "base/memory_file.h"
#include "base/text.h"
#include "base/tools.h"
#include "image.h"
#include "module.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    PID_SIZE = 48,
    MOST_IN_MEMORY = 256 /* each memory file takes a descriptor until the set is linked */
};

static atomic_bool memory_is_no_code;

static const char *short_name(const struct image *image) {
    return image->module ? basename(module_path(image->module)) : "scope";
}

/* glibc matches by name, so a reused descriptor number would return an old module. The bits of the
 * serial number are therefore spelled into the path, as "./" and "/". The path has an id in place
 * of /proc/self, since gdb would open its own descriptor of that number, and hang. */
static char *unique_path(const char *pid, const struct image *image) {
    char spelling[2 * 64 + 1];
    char *at = spelling;
    for (uint64_t bits = image->serial; bits; bits >>= 1)
        at = stpcpy(at, bits & 1 ? "./" : "/");
    *at = '\0';
    return text_format("/proc/%s/fd/%s%d", pid, spelling, image->file.number);
}

/* A security policy may forbid mapping memory files as code. This is asked only after a failure,
 * since asking beforehand would cost every process two system calls. */
bool image_set_was_refused_as_code(const struct image_set *set) {
    if (set->folder || set->images[0].file.number < 0)
        return false;
    void *page =
        mmap(NULL, page_size(), PROT_READ | PROT_EXEC, MAP_PRIVATE, set->images[0].file.number, 0);
    bool refused = page == MAP_FAILED && (errno == EPERM || errno == EACCES);
    if (page != MAP_FAILED)
        munmap(page, page_size());
    if (refused)
        memory_is_no_code = true;
    return refused;
}

/* Gives NULL on success. Otherwise it gives words for what the system lacks, and errno is set. */
static const char *create_in_memory(struct image_set *set) {
    /* The path has the calling thread's id, since the first thread may have ended or have other
     * descriptors. The id is not taken from gettid, since /proc may belong to another PID
     * namespace. */
    char task[PID_SIZE] = "";
    if (readlink("/proc/thread-self", task, sizeof task - 1) <= 0)
        return "/proc is not available";
    const char *pid = basename(task);
    for (size_t i = 0; i < set->count; i++) {
        struct image *image = &set->images[i];
        image->file.number = memory_file_create(short_name(image));
        if (image->file.number < 0)
            return "memory files are not available";
        if (!(image->name = unique_path(pid, image)))
            return "a name is not available";
    }
    return NULL;
}

/* A parent with "$" is passed over, since dlopen would expand $ORIGIN and its kin in the path. */
static char *make_folder_in(const char *parent) {
    struct statvfs mount;
    if (!parent || parent[0] != '/' || strchr(parent, '$') || statvfs(parent, &mount) != 0 ||
        (mount.f_flag & ST_NOEXEC) || (mount.f_blocks && !mount.f_bavail))
        return NULL;
    char *folder = text_format("%s/berth-XXXXXX", parent);
    if (folder && mkdtemp(folder))
        return folder;
    free(folder);
    return NULL;
}

static berth_status create_on_disk(struct image_set *set, const char *why) {
    const char *parents[] = {secure_getenv("TMPDIR"), secure_getenv("XDG_RUNTIME_DIR"), "/tmp",
                             "/dev/shm"};
    for (size_t i = 0; i < COUNT(parents) && !set->folder; i++)
        set->folder = make_folder_in(parents[i]);
    if (!set->folder)
        return fail(BERTH_SYSTEM,
                    "nowhere to put images: %s, and none of TMPDIR, XDG_RUNTIME_DIR, /tmp and "
                    "/dev/shm is a writable folder with room and without noexec",
                    why);
    for (size_t i = 0; i < set->count; i++) {
        struct image *image = &set->images[i];
        free(image->name);
        image->without_code = false;
        image->name = text_format("%s/%llu", set->folder, (unsigned long long)image->serial);
        if (!image->name)
            return fail_memory();
    }
    return BERTH_OK;
}

berth_status image_set_create_files(struct image_set *set) {
    /* valgrind 3.19 aborts once a module in a memory file has been unloaded. */
    if (running_on_valgrind())
        return create_on_disk(set, "valgrind cannot use memory files");
    if (set->count > MOST_IN_MEMORY)
        return create_on_disk(set, "there are too many for memory files");
    if (memory_is_no_code)
        return create_on_disk(set, "executable memory files are not available");
    const char *lack = create_in_memory(set);
    if (!lack)
        return BERTH_OK;
    bool has_room_for_one = set->images[0].file.number >= 0;
    if ((errno == EMFILE && !has_room_for_one) || errno == ENFILE || errno == ENOMEM)
        return fail_system("cannot create an image of %s", short_name(&set->images[0]));
    image_set_close_files(set);
    return create_on_disk(set, lack);
}

berth_status image_set_begin_writing(const struct image_set *set, struct image *image) {
    if (set->folder &&
        (image->file.number = open(image->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
        return fail_system("cannot create an image in %s", set->folder);
    return BERTH_OK;
}

void image_set_end_writing(const struct image_set *set, struct image *image) {
    if (set->folder)
        kept_file_close(&image->file);
}

static bool is_image(const struct image_set *set, dev_t device, ino_t inode) {
    struct stat status;
    for (size_t i = 0; i < set->count; i++)
        if (fstat(set->images[i].file.number, &status) == 0 && status.st_dev == device &&
            status.st_ino == inode)
            return true;
    return false;
}

/* glibc leaves a module half mapped if one of its segments fails, so each load that is refused
 * for lack of mappings would make the lack worse. */
void image_set_unmap_leftovers(const struct image_set *set) {
    FILE *maps = set->folder ? NULL : fopen("/proc/thread-self/maps", "re");
    char line[PATH_MAX];
    while (maps && fgets(line, sizeof line, maps)) {
        unsigned long start = 0, end = 0, inode = 0;
        unsigned high = 0, low = 0;
        if (strstr(line, "/memfd:berth:") &&
            sscanf(line, "%lx-%lx %*s %*s %x:%x %lu", &start, &end, &high, &low, &inode) == 5 &&
            is_image(set, makedev(high, low), inode))
            munmap((void *)start, end - start);
    }
    if (maps)
        fclose(maps);
}

void image_set_close_files(struct image_set *set) {
    for (size_t i = 0; i < set->count; i++) {
        struct image *image = &set->images[i];
        if (set->folder && image->name && starts_with(image->name, set->folder))
            unlink(image->name);
        kept_file_close(&image->file);
    }
    if (set->folder)
        rmdir(set->folder);
    free(set->folder);
    set->folder = NULL;
}

berth_status code_file_create(struct kept_file *out, const char *name, size_t size) {
    enum {
        OUT_OF_THE_WAY = 64
    };
    struct image_set *set = calloc(1, sizeof *set + sizeof *set->images);
    if (!set)
        return fail_memory();
    struct image *image = &set->images[set->count++];
    image->file.number = memory_is_no_code ? -1 : memory_file_create(name);
    berth_status status = BERTH_OK;
    if (image->file.number < 0 || image_set_was_refused_as_code(set)) {
        kept_file_close(&image->file);
        status = create_on_disk(set, "executable memory files are not available");
        status = status ? status : image_set_begin_writing(set, image);
    }
    int number = status ? -1 : fcntl(image->file.number, F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);
    if (!status && number < 0)
        number = fcntl(image->file.number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    *out = (struct kept_file){number};
    if (!status && (number < 0 || !kept_file_identify(out) ||
                    !write_fully(number, "", 1, (off_t)size - 1, file_size_limit())))
        status = fail_system("cannot make a file for a copy of %s", name);
    image_set_close_files(set);
    free(image->name);
    free(set);
    return status;
}
