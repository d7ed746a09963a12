/* The compile cache: a file for each key, holding the key, the inputs' state and the object.
 * An entry appears by a rename, so launches that race need no lock. */
#include "source.h"
#include "user_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_ENTRIES = 256,
    SPARE_ENTRIES = 32,
    NAME_LENGTH = 16,
    NAME_ROOM = 32,
    REFRESH_SECONDS = 3600,
    PARTS = 3
};

#define MAGIC 0x3130306874726562U /* "berth001" */

struct header {
    uint64_t magic;
    uint64_t sizes[PARTS]; /* of the key, the inputs and the object, which follow */
    uint64_t hashes[PARTS];
};

struct place {
    char folder[PATH_MAX - NAME_ROOM];
    char entry[PATH_MAX - NAME_ROOM / 4];
};

static bool locate(const struct job *job, struct place *place) {
    if (!user_cache_folder(place->folder, sizeof place->folder))
        return false;
    snprintf(place->entry, sizeof place->entry, "%s/%016" PRIx64, place->folder,
             hash_add(0, job->key.data, job->key.size));
    return true;
}

/* Whether the folder is the user's own. It takes away any access that others have, since whoever
 * can write there can choose what runs. */
static bool is_private(const char *folder) {
    struct stat status;
    return stat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           (!(status.st_mode & (S_IRWXG | S_IRWXO)) || chmod(folder, S_IRWXU) == 0);
}

static bool split_entry(const struct bytes *entry, struct bytes parts[PARTS]) {
    struct header header;
    size_t at = sizeof header;
    if (entry->size < at)
        return false;
    memcpy(&header, entry->data, sizeof header);
    for (size_t i = 0; i < PARTS; at += header.sizes[i++]) {
        parts[i] = (struct bytes){entry->data + at, header.sizes[i]};
        if (parts[i].size > entry->size - at ||
            hash_add(0, parts[i].data, parts[i].size) != header.hashes[i])
            return false;
    }
    return header.magic == MAGIC && at == entry->size;
}

static bool copy_parts(struct job *job, const struct bytes *inputs, const struct bytes *object) {
    char *inputs_copy = malloc(inputs->size + 1);
    char *object_copy = malloc(object->size + 1);
    if (!inputs_copy || !object_copy) {
        free(inputs_copy);
        free(object_copy);
        return false;
    }
    job->inputs = (struct bytes){memcpy(inputs_copy, inputs->data, inputs->size), inputs->size};
    job->object = (struct bytes){memcpy(object_copy, object->data, object->size), object->size};
    return true;
}

bool cache_fetch(struct job *job) {
    struct place place;
    struct stat status;
    struct bytes entry;
    struct bytes parts[PARTS];
    if (!locate(job, &place) || !is_private(place.folder) || lstat(place.entry, &status) != 0 ||
        status.st_uid != geteuid() || !bytes_read(place.entry, &entry))
        return false;
    bool found = split_entry(&entry, parts) && parts[0].size == job->key.size &&
                 memcmp(parts[0].data, job->key.data, job->key.size) == 0 &&
                 inputs_are_current(&parts[1]) && copy_parts(job, &parts[1], &parts[2]);
    free(entry.data);
    if (found && time(NULL) - status.st_mtime > REFRESH_SECONDS)
        utimensat(AT_FDCWD, place.entry, NULL, 0); /* a use counts as new for make_room */
    return found;
}

static void make_folders(char *path) {
    char *slash = strrchr(path, '/');
    if (mkdir(path, S_IRWXU) == 0 || errno != ENOENT || slash == path)
        return;
    *slash = '\0';
    make_folders(path);
    *slash = '/';
    mkdir(path, S_IRWXU);
}

static bool write_entry(const struct job *job, int file) {
    const struct bytes parts[PARTS] = {job->key, job->inputs, job->object};
    struct header header = {.magic = MAGIC};
    for (size_t i = 0; i < PARTS; i++) {
        header.sizes[i] = parts[i].size;
        header.hashes[i] = hash_add(0, parts[i].data, parts[i].size);
    }
    bool whole = bytes_write(file, &header, sizeof header);
    for (size_t i = 0; i < PARTS && whole; i++)
        whole = bytes_write(file, parts[i].data, parts[i].size);
    return whole;
}

struct entry {
    char name[NAME_ROOM];
    uint64_t size;
    struct timespec used;
};

static int newest_first(const void *a, const void *b) {
    struct timespec x = ((const struct entry *)a)->used, y = ((const struct entry *)b)->used;
    return x.tv_sec != y.tv_sec ? (x.tv_sec < y.tv_sec) - (x.tv_sec > y.tv_sec)
                                : (int)(y.tv_nsec - x.tv_nsec);
}

/* Lists the cache's entries. The temporary files of launches that were killed count too, so that
 * they are removed in their turn. */
static struct entry *list_entries(DIR *folder, size_t *count) {
    struct bytes list = {0};
    struct stat status;
    FILE *out = open_memstream(&list.data, &list.size);
    for (const struct dirent *file; out && (file = readdir(folder));) {
        if (strspn(file->d_name, "0123456789abcdef") != NAME_LENGTH ||
            strlen(file->d_name) >= NAME_ROOM ||
            fstatat(dirfd(folder), file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        struct entry entry = {"", (uint64_t)status.st_size, status.st_mtim};
        memcpy(entry.name, file->d_name, strlen(file->d_name));
        fwrite(&entry, sizeof entry, 1, out);
    }
    *count = out && fclose(out) == 0 && list.data ? list.size / sizeof(struct entry) : 0;
    return (struct entry *)(void *)list.data;
}

/* Keeps the newest entries that fit, and gives the bytes that are then free. */
static uint64_t make_room(const char *path, uint64_t limit) {
    size_t count = 0, kept = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    struct entry *entries = list_entries(folder, &count);
    if (count)
        qsort(entries, count, sizeof *entries, newest_first);
    for (; kept < count && kept + 1 < MAX_ENTRIES - SPARE_ENTRIES && entries[kept].size <= limit;
         kept++)
        limit -= entries[kept].size;
    for (size_t i = kept; i < count; i++)
        unlinkat(dirfd(folder), entries[i].name, 0);
    free(entries);
    closedir(folder);
    return limit;
}

/* Makes room for an entry of `size` bytes. Looking at every entry takes longer than a compilation
 * by tcc, so one trim serves several stores. Each store is charged at least 1/MAX_ENTRIES of the
 * cache, so at most SPARE_ENTRIES of them pass before the next trim. */
static void reserve(struct source_options *options, const char *folder, uint64_t size) {
    uint64_t share = options->cache_size / MAX_ENTRIES + 1;
    int64_t cost = (int64_t)(size > share ? size : share);
    if (atomic_fetch_sub(&options->cache_room, cost) >= cost)
        return;
    uint64_t room = make_room(folder, options->cache_size - size);
    options->cache_room = (int64_t)(room < SPARE_ENTRIES * share ? room : SPARE_ENTRIES * share);
}

void cache_store(const struct job *job, struct source_options *options) {
    struct place place;
    char temporary[PATH_MAX];
    uint64_t size = sizeof(struct header) + job->key.size + job->inputs.size + job->object.size;
    if (size > options->cache_size || !locate(job, &place))
        return;
    make_folders(place.folder);
    if (!is_private(place.folder))
        return;
    reserve(options, place.folder, size);
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", place.entry);
    int file = mkostemp(temporary, O_CLOEXEC);
    if (file < 0)
        return;
    bool whole = write_entry(job, file);
    if (close(file) != 0 || !whole || rename(temporary, place.entry) != 0)
        unlink(temporary);
}
