#include "writer.h"

#include "macros.h"
#include "own_files.h"
#include "places.h"
#include "report.h"
#include "tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct writer {
    const struct pack *pack;
    int file;
    int error;
    struct hash hash;
    uint64_t size;
    size_t filled;
    char chunk[ARCHIVE_CHUNK];
};

struct buffer stub_with_note(const struct buffer *stub, struct note_header header,
                             const struct buffer *words) {
    if (words->size > LARGEST_NOTE)
        give_up(EXIT_BERTH,
                "the names of a program's libraries or commands are over the limit of 1 MiB");
    struct note note = {header, words->bytes, stub->size};
    memcpy(note.header.magic, PACK_MAGIC, sizeof note.header.magic);
    note.header.version = PACK_VERSION;
    note.header.words_size = words->size;
    note.header.seal = note_seal(&note);
    struct buffer whole = {must(calloc(1, note_payload_at(&note))), note_payload_at(&note)};
    char *at = mempcpy(whole.bytes, stub->bytes, stub->size);
    memcpy(mempcpy(at, &note.header, sizeof note.header), words->bytes, words->size);
    return whole;
}

uint64_t entry_size(const struct pack_entry *entry) {
    if (!entry->program || !entry->program->has_stub)
        return entry->size;
    return entry->size +
           whole_pages(stub_bytes()->size + sizeof(struct note_header) + entry->program->note.size);
}

static void flush(struct writer *writer) {
    hash_more(&writer->hash, writer->chunk, writer->filled);
    if (!writer->error && !write_all(writer->file, writer->chunk, writer->filled))
        writer->error = errno;
    writer->size += writer->filled;
    writer->filled = 0;
}

static size_t room_for(struct writer *writer, uint64_t size) {
    if (writer->filled == ARCHIVE_CHUNK)
        flush(writer);
    return size < ARCHIVE_CHUNK - writer->filled ? size : ARCHIVE_CHUNK - writer->filled;
}

static void put(struct writer *writer, const void *bytes, size_t size) {
    for (size_t done = 0, piece = 0; done < size; done += piece, writer->filled += piece) {
        piece = room_for(writer, size - done);
        memcpy(writer->chunk + writer->filled, (const char *)bytes + done, piece);
    }
}

static void put_file(struct writer *writer, const struct pack_entry *entry) {
    char *path = source_of(writer->pack, entry);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t got = file < 0 ? -1 : 1;
    uint64_t left = entry->size;
    while (left && got > 0 && !writer->error) {
        size_t piece = room_for(writer, left);
        if ((got = read(file, writer->chunk + writer->filled, piece)) > 0) {
            writer->filled += (size_t)got;
            left -= (uint64_t)got;
        }
    }
    if (got < 0)
        give_up(EXIT_BERTH, "cannot read %s: %m", short_path(path));
    if (!writer->error && (left || read(file, &(char){0}, 1) != 0))
        give_up(EXIT_BERTH, "%s has changed while it was being packed", short_path(path));
    close(file);
    free(path);
}

static void put_entry(struct pack_entry *entry, void *user) {
    struct writer *writer = user;
    const char *name = basename(entry->place);
    struct entry_header header = {entry_size(entry), 0, (uint16_t)entry->kind,
                                  (uint16_t)strlen(name)};
    for (const char *at = entry->place; at < name; at++)
        header.depth += *at == '/';
    put(writer, &header, sizeof header);
    put(writer, name, header.name_length);
    if (entry->program && entry->program->has_stub) {
        struct buffer stub = stub_with_note(
            stub_bytes(),
            (struct note_header){.kind = STUB_OF_PROGRAM, .payload_size = entry->size},
            &entry->program->note);
        put(writer, stub.bytes, stub.size);
        free(stub.bytes);
    }
    if (entry->bytes || entry->kind == ENTRY_LINK)
        put(writer, entry->bytes ? entry->bytes : entry->source, entry->size);
    else if (entry->kind != ENTRY_FOLDER && !writer->error)
        put_file(writer, entry);
}

/* The note has the payload's size and hash, so it is written last. */
bool write_archive(const struct pack *pack, int file) {
    static LARGE struct writer writer;
    struct note_header header = {.kind = STUB_OF_ARCHIVE};
    writer = (struct writer){pack, file};
    if (lseek(file, (off_t)whole_pages(stub_bytes()->size + sizeof header + pack->note.size),
              SEEK_SET) < 0)
        return false;
    tree_walk(pack, put_entry, &writer);
    flush(&writer);
    header.payload_size = writer.size;
    hash_finish(&writer.hash, header.payload_hash);
    struct buffer stub = stub_with_note(stub_bytes(), header, &pack->note);
    errno = writer.error;
    bool is_written =
        !writer.error && lseek(file, 0, SEEK_SET) == 0 && write_all(file, stub.bytes, stub.size);
    free(stub.bytes);
    return is_written;
}
