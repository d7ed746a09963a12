/* Reads a candidate file into an object, and has elf/ check it. The bytes are a mapping of the
 * file, or a **snapshot**: a copy on the heap or in a memory file. A snapshot is made first and
 * checked second, so what is checked is what runs. */
#include "object.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/kept_file.h"
#include "base/lock_files.h"
#include "base/macros.h"
#include "base/memory_file.h"
#include "base/paths.h"
#include "base/text.h"
#include "checked_files.h"
#include "config.h"
#include "elf/file.h"
#include "elf/headers.h"
#include "elf/symbols.h"
#include "initializers.h"
#include "inode.h"
#include "machine.h"
#include "starts.h"
#include "writers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

/* Up to this size a copy on the heap is cheaper than a mapping, and there is no code to share. */
enum {
    SMALL_FILE = (28 << 10) + LARGEST_PAGE /* linkers pad a file for the largest page */
};

bool object_is_small(const struct object *object) {
    return object->size <= SMALL_FILE;
}

bool object_wants_snapshot(const char *real_path, enum config_snapshot snapshot) {
    /* These need no snapshot. Package managers replace their files by renaming, which leaves a
     * mapped file intact. */
    static const char *const system_folders[] = {"/usr/lib/",  "/usr/lib64/",   "/usr/bin/",
                                                 "/usr/sbin/", "/usr/libexec/", "/lib/",
                                                 "/lib64/",    "/bin/",         "/sbin/"};
    if (snapshot != SNAPSHOT_AUTO)
        return snapshot == SNAPSHOT_YES;
    for (size_t i = 0; i < COUNT(system_folders); i++)
        if (starts_with(real_path, system_folders[i]))
            return false;
    return true;
}

void object_free(struct object *object) {
    if (object->mapped)
        munmap(object->bytes, object->size);
    else
        free(object->bytes);
    kept_file_close(&object->source);
    inode_let_go(object);
    free(object->system_calls);
    free(object->path);
    free(object->real_path);
    free(object);
}

static struct object *object_new(const char *path, char *real_path) {
    static _Atomic uint64_t serials;
    struct object *object = calloc(1, sizeof *object);
    char *copy = strdup(path);
    if (!object || !copy || !real_path) {
        free(object);
        free(copy);
        free(real_path);
        return NULL;
    }
    object->serial = ++serials;
    object->path = copy;
    object->real_path = real_path;
    object->source = NO_FILE;
    object->references = object->loading = 1;
    return object;
}

static berth_status reject(struct object_result *out, enum elf_verdict verdict,
                           const char *reason) {
    out->verdict = verdict;
    snprintf(out->reason, sizeof out->reason, "%s", reason);
    return BERTH_OK;
}

/* An empty or unreadable "libx.so" is a broken library; another name may be any file. */
static enum elf_verdict verdict_by_name(const char *path) {
    return strstr(basename(path), ".so") ? ELF_DAMAGED : ELF_FOREIGN;
}

static berth_status reject_path(const char *path, struct object_result *out) {
    int error = errno;
    struct stat status;
    if (is_failure_to_look(error))
        return fail_system("cannot open %s", path);
    out->absent = (error != EACCES && error != EPERM) || stat(path, &status) != 0;
    if (error == ENOENT || error == ENOTDIR)
        return reject(out, ELF_FOREIGN, "no such file");
    if (!out->absent)
        return reject(out, verdict_by_name(path), "unreadable: permission denied");
    return reject(out, ELF_FOREIGN, strerror(error));
}

/* Gives the number of bytes there were, which is fewer if the file shrank meanwhile. */
static ssize_t read_up_to(int file, void *buffer, size_t size, off_t offset) {
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(file, (char *)buffer + done, size - done, offset + (off_t)done);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)done;
}

static bool read_to_heap(struct object *object, int file) {
    object->bytes = malloc(object->size + 1);
    ssize_t size = object->bytes ? read_up_to(file, object->bytes, object->size, 0) : -1;
    object->size = size < 0 ? 0 : (size_t)size;
    object->snapshot = true;
    return size >= 0;
}

static bool map_source(struct object *object) {
    if (!kept_file_identify(&object->source))
        return false;
    void *bytes = mmap(NULL, object->size, PROT_READ, MAP_PRIVATE, object->source.number, 0);
    object->mapped = bytes != MAP_FAILED;
    object->bytes = object->mapped ? bytes : NULL;
    return object->mapped;
}

/* Copies the file into a memory file. That is mapped first, so that a file that does not fit in the
 * address space is refused before it is copied. */
static bool take_snapshot(struct object *object, int file) {
    off_t copied = 0;
    if (object->size <= file_size_limit())
        object->source.number = memory_file_create(basename(object->real_path));
    if (object->source.number >= 0 && !map_source(object))
        return false;
    while (object->mapped && (size_t)copied < object->size &&
           sendfile(object->source.number, file, &copied, object->size - (size_t)copied) > 0) {
    }
    object->snapshot = true;
    if ((size_t)copied == object->size)
        return true;
    /* Where memory files are forbidden, or the file has shrunk, the heap serves. */
    if (object->mapped)
        munmap(object->bytes, object->size);
    object->mapped = false;
    kept_file_close(&object->source);
    return read_to_heap(object, file);
}

static bool begins_as_elf(int file) {
    char magic[SELFMAG];
    return pread(file, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* Gives the object its bytes. If it maps the file itself, the object takes the descriptor over, and
 * *file becomes -1. */
static bool take_bytes(struct object *object, int *file) {
    if (object->size && !object->wanted_snapshot) {
        object->source.number = *file;
        *file = -1;
        return map_source(object);
    }
    if (!object_is_small(object)) {
        uint64_t head[SMALLEST_PAGE / sizeof(uint64_t)];
        ssize_t size = read_up_to(*file, head, sizeof head, 0);
        if (size < 0)
            return false;
        object->size = elf_extent(head, (size_t)size, object->size);
    }
    return object_is_small(object) ? read_to_heap(object, *file) : take_snapshot(object, *file);
}

static bool matches_open_file(const struct object *object, int file) {
    char chunk[16 << 10];
    bool same = true;
    for (size_t at = 0; same && at < object->size; at += sizeof chunk) {
        size_t size = object->size - at < sizeof chunk ? object->size - at : sizeof chunk;
        same = read_up_to(file, chunk, size, (off_t)at) == (ssize_t)size &&
               memcmp(chunk, (const char *)object->bytes + at, size) == 0;
    }
    return same;
}

/* Whether the snapshot is of one version of the file. A write sets the file's times as it begins,
 * so the times do not show a write that was already under way. Unless `times_tell`, this waits for
 * such a write, and compares the bytes. */
static bool is_one_version(const struct object *object, int file, bool times_tell) {
    struct stat now;
    if (!times_tell)
        file_await_write(file);
    return (times_tell || matches_open_file(object, file)) && fstat(file, &now) == 0 &&
           file_status_is_same(&object->status, &now);
}

/* How a file is to be read. */
struct reading {
    enum config_snapshot snapshot;
    bool for_process;
    bool wants_executable; /* anything else is left unread */
};

static unsigned traits_of(const struct elf *elf) {
    return (elf_opens_libraries(elf) ? FILE_OPENS_LIBRARIES : 0U) |
           (elf_imports(elf, "berth_service") ? FILE_USES_SERVICES : 0U);
}

/* A file that has no name any more can still be opened through /proc. */
static char *real_path_of(const char *path) {
    char *real = real_path_of_file(path);
    return real || errno != ENOENT ? real : strdup(path);
}

/* A file for a process needs its real path only for $ORIGIN, so it is looked up only if the file
 * may use that. */
static void find_real_path(struct object *object) {
    const struct elf *elf = &object->elf;
    bool has_origin = elf->rpath || elf->runpath;
    for (size_t i = 0; i < elf->dynamic_count; i++)
        has_origin |= elf->dynamic[i].d_tag == DT_NEEDED &&
                      strchr(elf_string(elf, elf->dynamic[i].d_un.d_val), '$');
    char *real = has_origin ? real_path_of(object->path) : NULL;
    if (real) {
        start_depends_on_real_path(object->path, real);
        free(object->real_path);
        object->real_path = real;
    }
}

static berth_status check(struct object *object, struct object_result *out) {
    out->verdict = elf_read(&object->elf, object->bytes, object->size, out->reason);
    if (out->verdict == ELF_USABLE) {
        object->traits = object->for_process || object->from_bytes ? traits_of(&object->elf) : 0;
        if (object->elf.executable && !object->from_bytes &&
            getxattr(object->path, "security.capability", NULL, 0) > 0)
            object->traits |= FILE_HAS_CAPABILITIES;
        object->initializers = initializers_of(&object->elf);
        out->object = object;
        if (object->for_process && object->settled)
            checked_file_remember(object);
        return BERTH_OK;
    }
    if (object->size == 0 && !object->from_bytes)
        out->verdict = verdict_by_name(object->path);
    object_free(object);
    return BERTH_OK;
}

/* A quick test on the headers alone. A static executable has no interpreter, but it has an entry
 * point, which today's libraries lack. */
static bool may_be_executable(int file) {
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segments[16];
    } head = {0};
    bool may = pread(file, &head, sizeof head, 0) > 0 &&
               (head.header.e_type == ET_EXEC || head.header.e_entry);
    for (size_t i = 0; i < COUNT(head.segments) && i < head.header.e_phnum; i++)
        may |= head.segments[i].p_type == PT_INTERP;
    return may;
}

static const char *unfit_file(int file, const struct stat *status) {
    struct statvfs mount;
    if (S_ISDIR(status->st_mode))
        return "a folder, not a file";
    if (!S_ISREG(status->st_mode))
        return "not a regular file";
    if ((uint64_t)status->st_size > OBJECT_MAX_SIZE)
        return "over the size limit of 4 GiB";
    /* A copy in memory would get round what the administrator has forbidden. */
    if (fstatvfs(file, &mount) == 0 && (mount.f_flag & ST_NOEXEC) && begins_as_elf(file))
        return "on a file system that is mounted noexec";
    return NULL;
}

/* Sets *changing, and gives no object, if the file was written to meanwhile. */
static berth_status read_open_file(const char *path, int *file, struct reading how,
                                   struct object_result *out, bool *changing) {
    struct stat status;
    if (fstat(*file, &status) != 0)
        return fail_system("cannot examine %s", path);
    const char *unfit = unfit_file(*file, &status);
    if (unfit)
        return reject(out, S_ISREG(status.st_mode) ? verdict_by_name(path) : ELF_FOREIGN, unfit);
    if (how.wants_executable && !may_be_executable(*file))
        return BERTH_OK;
    struct object *object = object_new(path, how.for_process ? strdup(path) : real_path_of(path));
    if (!object)
        return fail_system("cannot find the real path of %s", path);
    object->status = status;
    object->reader = geteuid();
    object->size = (size_t)status.st_size;
    object->for_process = how.for_process;
    object->wanted_snapshot = object_wants_snapshot(object->real_path, how.snapshot);
    if (!how.for_process)
        inode_note(object, *file);
    bool settled = file_is_settled(&status);
    enum writers writers = object->wanted_snapshot ? file_writers(*file, &status) : NO_WRITER;
    *changing = writers == A_WRITER;
    berth_status result =
        *changing || take_bytes(object, file) ? BERTH_OK : fail_system("cannot read %s", path);
    if (!result && !*changing && object->wanted_snapshot)
        *changing = !is_one_version(object, *file, settled && writers == NO_WRITER);
    /* A snapshot is settled only later, by object_matches_file, since a store through a shared
     * mapping of the file may not show in its times. */
    object->settled = settled && !object->snapshot;
    if (!result && !*changing)
        return check(object, out);
    object_free(object);
    return result;
}

static berth_status read_file(const char *path, struct reading how, struct object_result *out) {
    enum {
        TRIES = 10,
        PAUSE_NS = 10000000
    };
    for (unsigned tried = 0; tried < TRIES; tried++, pause_ns(PAUSE_NS)) {
        bool changing = false;
        int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (file < 0)
            return reject_path(path, out);
        berth_status status = read_open_file(path, &file, how, out, &changing);
        if (file >= 0)
            close_sparing_locks(file);
        if (!changing)
            return status;
    }
    return reject(out, ELF_DAMAGED, "it is being written; load it once it is complete");
}

berth_status object_read(const char *path, enum config_snapshot snapshot,
                         struct object_result *out) {
    return read_file(path, (struct reading){snapshot}, out);
}

/* Makes an object from the cached outline; NULL if there is none. The file is not even opened,
 * since a change of its permissions shows in its status too. */
static struct object *recall(const char *path, const struct stat *status) {
    struct object *object = object_new(path, strdup(path));
    if (!object)
        return NULL;
    object->status = *status;
    object->for_process = true;
    if (checked_file_recall(object))
        return object;
    object_free(object);
    return NULL;
}

berth_status object_read_for_process(const char *path, bool wants_executable,
                                     struct object_result *out) {
    struct stat file;
    if (stat(path, &file) != 0)
        return reject_path(path, out);
    berth_status status =
        (out->object = recall(path, &file))
            ? BERTH_OK
            : read_file(path, (struct reading){SNAPSHOT_NO, true, wants_executable}, out);
    if (out->object)
        find_real_path(out->object);
    return status;
}

static bool copy_bytes(struct object *object, const void *bytes) {
    if (!object_is_small(object) && object->size <= file_size_limit())
        object->source.number = memory_file_create(basename(object->path));
    if (object->source.number >= 0)
        return write_fully(object->source.number, bytes, object->size, 0, UINT64_MAX) &&
               map_source(object);
    object->bytes = malloc(object->size + 1);
    return object->bytes && memcpy(object->bytes, bytes, object->size);
}

berth_status object_copy(const char *label, const void *bytes, size_t size,
                         struct object_result *out) {
    if (size > OBJECT_MAX_SIZE)
        return reject(out, ELF_DAMAGED, "over the size limit of 4 GiB");
    struct object *object = object_new(label, strdup(label));
    if (!object)
        return fail_memory();
    object->size = size;
    object->from_bytes = object->snapshot = true;
    if (copy_bytes(object, bytes))
        return check(object, out);
    berth_status failure = fail_system("cannot copy %s", label);
    object_free(object);
    return failure;
}

int object_as_file(const struct object *object) {
    int file = memory_file_create(basename(object->path));
    if (file < 0 || (write_fully(file, object->bytes, object->size, 0, file_size_limit()) &&
                     fchmod(file, S_IRUSR | S_IXUSR) == 0))
        return file;
    close(file);
    return -1;
}

/* A small file costs little to compare, so it counts as settled only where its times are sure to
 * show every write. */
bool object_matches_file(const struct object *object, bool *settled) {
    int file = open(object->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    bool same = file >= 0;
    *settled = *settled && same && file_make_writes_show(file, object_is_small(object));
    same = same && matches_open_file(object, file);
    if (file >= 0)
        close_sparing_locks(file);
    return same;
}
