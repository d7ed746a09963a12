/* Reads the payload once, in chunks, and hashes it on the way. Each header is checked before it is
 * used, but the hash can be compared only after the last entry. */
#include "archive.h"

#include "folders.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

void archive_begin(struct archive *archive, int file, const struct note *note) {
    archive->file = file;
    archive->note = note;
    archive->verdict = note->header.kind == STUB_OF_ARCHIVE ? PACK_GOOD : PACK_NONE;
}

static bool fail(struct archive *archive, enum pack_verdict verdict) {
    archive->verdict = archive->verdict ? archive->verdict : verdict;
    return false;
}

static uint64_t left_in(const struct archive *archive) {
    return archive->note->header.payload_size - archive->position + archive->filled -
           archive->taken;
}

static bool fill(struct archive *archive) {
    size_t size = left_in(archive) < ARCHIVE_CHUNK ? left_in(archive) : ARCHIVE_CHUNK;
    if (!size)
        return fail(archive, PACK_DAMAGED);
    ssize_t got = pread(archive->file, archive->chunk, size,
                        (off_t)(note_payload_at(archive->note) + archive->position));
    if (got != (ssize_t)size)
        return fail(archive, got < 0 ? PACK_FAILED : PACK_CUT);
    hash_more(&archive->hash, archive->chunk, size);
    archive->position += size;
    archive->taken = 0;
    archive->filled = size;
    return true;
}

/* Copies the payload's next bytes to `memory`, or skips them if that is NULL. */
static bool take(struct archive *archive, uint64_t size, char *memory) {
    while (size && (archive->taken < archive->filled || fill(archive))) {
        size_t ready = archive->filled - archive->taken;
        size_t piece = size < ready ? size : ready;
        if (memory)
            memory = (char *)memcpy(memory, archive->chunk + archive->taken, piece) + piece;
        archive->taken += piece;
        size -= piece;
    }
    return !size;
}

static bool take_text(struct archive *archive, uint64_t length, char *text, size_t room) {
    if (!length || length >= room || !take(archive, length, text))
        return false;
    text[length] = '\0';
    return strlen(text) == length;
}

static bool is_plain_name(const char *name) {
    return !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

/* Version 1 has no modes, and leaves them to the umask. */
static bool has_modes(const struct archive *archive) {
    return archive->note->header.version > 1;
}

/* Only bytes that have been read, and so are part of the hash, can be repeated. */
static bool has_sound_sizes(const struct archive *archive) {
    const struct entry_header *entry = &archive->entry;
    uint64_t read = archive->note->header.payload_size - left_in(archive);
    return entry->repeated_size <= entry->size &&
           entry->size - entry->repeated_size <= left_in(archive) && entry->repeated_at <= read &&
           entry->repeated_size <= read - entry->repeated_at &&
           !(entry->repeated_size && entry->kind == ENTRY_LINK);
}

static bool read_entry(struct archive *archive) {
    struct entry_header *entry = &archive->entry;
    uint32_t deepest = entry->depth + (entry->kind == ENTRY_FOLDER);
    size_t size = has_modes(archive) ? sizeof *entry : offsetof(struct entry_header, mode);
    if (!take(archive, size, (char *)entry) || (entry->mode & ~(uint32_t)ACCESSPERMS) ||
        entry->depth > deepest || entry->depth > DEEPEST_ENTRY || entry->kind < ENTRY_FOLDER ||
        entry->kind > ENTRY_LINK ||
        !take_text(archive, entry->name_length, archive->name, sizeof archive->name) ||
        !is_plain_name(archive->name) || !has_sound_sizes(archive))
        return false;
    if (entry->kind == ENTRY_LINK)
        return take_text(archive, entry->size, archive->link, sizeof archive->link);
    archive->unread = entry->size - entry->repeated_size;
    return entry->kind != ENTRY_FOLDER || !entry->size;
}

bool archive_next(struct archive *archive) {
    uint64_t hash[2];
    if (archive->verdict || !take(archive, archive->unread, NULL))
        return false;
    archive->unread = 0;
    if (left_in(archive))
        return read_entry(archive) || fail(archive, PACK_DAMAGED);
    hash_finish(&archive->hash, hash);
    return memcmp(hash, archive->note->header.payload_hash, sizeof hash) != 0 &&
           fail(archive, PACK_DAMAGED);
}

bool write_all(int file, const void *bytes, size_t size) {
    for (ssize_t done = 0; size; bytes = (const char *)bytes + done, size -= (size_t)done)
        if ((done = write(file, bytes, size)) < 0)
            return false;
    return true;
}

/* It writes whole chunks, since those get larger pages in the kernel's cache. A program starts more
 * quickly from such pages. */
static bool write_content(struct archive *archive, int file) {
    for (size_t size = 0; archive->unread; archive->unread -= size) {
        size = archive->unread < ARCHIVE_CHUNK ? archive->unread : ARCHIVE_CHUNK;
        if (!take(archive, size, archive->content))
            return false;
        if (!write_all(file, archive->content, size))
            return fail(archive, PACK_FAILED);
    }
    return true;
}

static bool repeat_bytes(const struct archive *archive, int file) {
    off_t at = (off_t)(note_payload_at(archive->note) + archive->entry.repeated_at);
    ssize_t done = 0;
    for (uint64_t left = archive->entry.repeated_size; left; left -= (uint64_t)done)
        if ((done = sendfile(file, archive->file, &at, left)) <= 0)
            return false;
    return true;
}

/* A file system that cannot keep the time is no reason to fail. */
static void set_time(int file, int64_t time) {
    if (time)
        futimens(file, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {.tv_sec = time}});
}

static bool make_file(struct archive *archive, int folder) {
    int file = openat(folder, archive->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                      archive->entry.kind == ENTRY_EXECUTABLE ? 0777 : 0666);
    if (file < 0)
        return false;
    bool is_written = (!has_modes(archive) || fchmod(file, archive->entry.mode | S_IRUSR) == 0) &&
                      write_content(archive, file) && repeat_bytes(archive, file);
    set_time(file, archive->entry.time);
    archive->unread = 0;
    return close(file) == 0 && is_written;
}

/* The folders that lead to the latest entry, from the top down. */
struct open_folders {
    uint32_t count;
    int numbers[DEEPEST_ENTRY + 2];
    int64_t times[DEEPEST_ENTRY + 2];
};

/* Closes all but the top `count` folders. A folder gets its time only now, since each name that is
 * made in it changes that time. */
static void close_folders_below(struct open_folders *folders, uint32_t count) {
    for (; folders->count > count; folders->count--) {
        set_time(folders->numbers[folders->count - 1], folders->times[folders->count - 1]);
        close(folders->numbers[folders->count - 1]);
    }
}

/* Each system call makes one new name in an open folder, so no link can lead it elsewhere. */
static bool make_entry(struct archive *archive, struct open_folders *folders) {
    close_folders_below(folders, archive->entry.depth + 1);
    int folder = folders->numbers[folders->count - 1];
    if (archive->entry.kind == ENTRY_LINK)
        return symlinkat(archive->link, folder, archive->name) == 0;
    if (archive->entry.kind != ENTRY_FOLDER)
        return make_file(archive, folder);
    int made = mkdirat(folder, archive->name, 0777) == 0 ? folder_open(folder, archive->name) : -1;
    if (made < 0)
        return false;
    folders->times[folders->count] = archive->entry.time;
    folders->numbers[folders->count++] = made;
    /* Its owner must be able to fill it, and to remove it. */
    return !has_modes(archive) || fchmod(made, archive->entry.mode | S_IRWXU) == 0;
}

enum pack_verdict archive_unpack(struct archive *archive, int folder) {
    struct open_folders folders = {1, {folder}};
    while (archive_next(archive))
        if (!make_entry(archive, &folders))
            fail(archive, errno == EEXIST ? PACK_DAMAGED : PACK_FAILED);
    close_folders_below(&folders, 1);
    return archive->verdict;
}
