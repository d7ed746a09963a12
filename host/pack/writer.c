/* Writes the tree's entries and then the inventory, a chunk at a time, and hashes them on the way.
 * An executable that needs a stub gets it here. archive.c reads what this writes. */
#include "writer.h"

#include "inventory.h"
#include "macros.h"
#include "own_files.h"
#include "places.h"
#include "repeats.h"
#include "report.h"
#include "tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct writer {
    const struct pack *pack;
    int file;
    int error;
    struct hash hash;
    struct hash content; /* of the entry that is being written */
    int64_t latest_time;
    bool is_repeating; /* the bytes go into the entry's hash only */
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
    note.header.version = header.version ? header.version : PACK_VERSION;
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

static void put(struct writer *writer, const void *bytes, size_t size) {
    for (size_t done = 0, piece = 0; done < size; done += piece, writer->filled += piece) {
        if (writer->filled == ARCHIVE_CHUNK)
            flush(writer);
        piece = size - done < ARCHIVE_CHUNK - writer->filled ? size - done
                                                             : ARCHIVE_CHUNK - writer->filled;
        memcpy(writer->chunk + writer->filled, (const char *)bytes + done, piece);
    }
}

static void put_content(struct writer *writer, const void *bytes, size_t size) {
    hash_more(&writer->content, bytes, size);
    if (!writer->is_repeating)
        put(writer, bytes, size);
}

static void put_file(struct writer *writer, const struct pack_entry *entry) {
    static LARGE char piece[ARCHIVE_CHUNK];
    char *path = source_of(writer->pack, entry);
    int number = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    FILE *file = number < 0 ? NULL : fdopen(number, "r");
    uint64_t total = 0;
    for (size_t got = 0; file && !writer->error && total <= entry->size &&
                         (got = fread(piece, 1, sizeof piece, file));
         total += got)
        put_content(writer, piece, got);
    if (!file || ferror(file))
        give_up(EXIT_BERTH, "cannot read %s: %m", short_path(path));
    if (!writer->error && total != entry->size)
        give_up(EXIT_BERTH, "%s has changed while it was being packed", short_path(path));
    fclose(file);
    free(path);
}

static void put_entry(struct pack_entry *entry, void *user) {
    struct writer *writer = user;
    const char *name = basename(entry->place);
    struct entry_header header = {entry_size(entry),
                                  0,
                                  (uint16_t)entry->kind,
                                  (uint16_t)strlen(name),
                                  entry->mode,
                                  .time = entry->time < writer->latest_time ? entry->time
                                                                            : writer->latest_time};
    uint64_t own_at = writer->size + writer->filled + sizeof header + header.name_length +
                      header.size - entry->size;
    uint64_t first_at = repeats_find(writer->pack, entry, own_at);
    if (first_at != own_at) {
        header.repeated_at = first_at;
        header.repeated_size = entry->size;
    }
    for (const char *at = entry->place; at < name; at++)
        header.depth += *at == '/';
    put(writer, &header, sizeof header);
    put(writer, name, header.name_length);
    writer->content = (struct hash){0};
    if (entry->program && entry->program->has_stub) {
        struct buffer stub = stub_with_note(
            stub_bytes(),
            (struct note_header){.kind = STUB_OF_PROGRAM, .payload_size = entry->size},
            &entry->program->note);
        put_content(writer, stub.bytes, stub.size);
        free(stub.bytes);
    }
    writer->is_repeating = header.repeated_size;
    if (entry->bytes || entry->kind == ENTRY_LINK)
        put_content(writer, entry->bytes ? entry->bytes : entry->source, entry->size);
    else if (entry->kind != ENTRY_FOLDER && !writer->error)
        put_file(writer, entry);
    writer->is_repeating = false;
    entry->hash = inventory_hash(&writer->content);
}

/* The parts of the inventory, in its order. */
struct inventory {
    FILE *needed;
    FILE *others;
    struct listed_folder {
        const struct pack_entry *entry;
        bool is_filled;
    } * folders;
    size_t folder_count;
};

static void write_item(FILE *out, const struct pack_entry *entry, uint64_t size) {
    size_t length = strlen(entry->place);
    size_t padding = sizeof(uint64_t) - length % sizeof(uint64_t);
    struct inventory_item item = {size, entry->hash, (uint16_t)entry->kind, 0,
                                  (uint32_t)(length + padding)};
    fwrite(&item, sizeof item, 1, out);
    fputs(entry->place, out);
    fwrite(&(uint64_t){0}, padding, 1, out);
}

/* In the walk, a folder is followed at once by what it holds. */
static void add_to_inventory(struct pack_entry *entry, void *user) {
    struct inventory *inventory = user;
    size_t count = inventory->folder_count;
    if (count && path_below(entry->place, inventory->folders[count - 1].entry->place))
        inventory->folders[count - 1].is_filled = true;
    if (entry->kind != ENTRY_FOLDER) {
        write_item(entry->is_code ? inventory->needed : inventory->others, entry,
                   entry_size(entry));
        return;
    }
    /* The array is full when `count` is one less than a power of two. */
    if (!(count & (count + 1)))
        inventory->folders =
            must(reallocarray(inventory->folders, 2 * count + 1, sizeof *inventory->folders));
    inventory->folders[inventory->folder_count++] = (struct listed_folder){entry};
}

static void put_inventory(struct writer *writer) {
    struct buffer whole = {0};
    struct buffer others = {0};
    struct inventory inventory = {must(open_memstream(&whole.bytes, &whole.size)),
                                  must(open_memstream(&others.bytes, &others.size))};
    fwrite(&(uint64_t){0}, sizeof(uint64_t), 1, inventory.needed);
    tree_walk(writer->pack, add_to_inventory, &inventory);
    for (size_t i = inventory.folder_count; i--;)
        write_item(inventory.others, inventory.folders[i].entry, inventory.folders[i].is_filled);
    if (ferror(inventory.needed) || ferror(inventory.others) || fclose(inventory.needed) ||
        fclose(inventory.others))
        must(NULL);
    buffer_add(&whole, others.bytes, others.size);
    memcpy(whole.bytes, &(uint64_t){whole.size}, sizeof(uint64_t));
    put_entry(&(struct pack_entry){INVENTORY_NAME, .bytes = whole.bytes, .size = whole.size,
                                   .kind = ENTRY_FILE, .mode = 0644},
              writer);
    free(inventory.folders);
    free(others.bytes);
    free(whole.bytes);
}

/* The latest time that an entry may have. SOURCE_DATE_EPOCH=0 gives 1, since the time 0 means that
 * an entry has none. */
static int64_t latest_time(void) {
    const char *text = getenv("SOURCE_DATE_EPOCH");
    char *end = NULL;
    if (!text || !*text)
        return INT64_MAX;
    int64_t time = strtoll(text, &end, 10);
    if (*end || time < 0)
        give_up(EXIT_BERTH, "SOURCE_DATE_EPOCH is '%s', which is no number of seconds", text);
    return time ? time : 1;
}

/* The note has the payload's size and hash, so it is written last. */
bool write_archive(const struct pack *pack, int file) {
    static LARGE struct writer writer;
    struct note_header header = {.kind = STUB_OF_ARCHIVE};
    writer = (struct writer){pack, file, .latest_time = latest_time()};
    if (lseek(file, (off_t)whole_pages(stub_bytes()->size + sizeof header + pack->note.size),
              SEEK_SET) < 0)
        return false;
    tree_walk(pack, put_entry, &writer);
    put_inventory(&writer);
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
