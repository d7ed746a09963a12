/* The reader of packs. The input is a payload: it is refused, or all of it lands in its folder. It
 * is also read as a whole file, for the note. */
#include "fuzz.h"
#include "pack/archive.h"
#include "pack/folders.h"
#include "pack/inventory.h"

#include <fcntl.h>
#include <sys/mman.h>

static bool is_the_folder(int parent, const char *name, void *user) {
    (void)parent;
    (void)user;
    return strcmp(name, "inside") == 0;
}

static void unpack(int file, const struct note *note) {
    struct archive *archive = calloc(1, sizeof *archive);
    char path[] = "./unpacked-XXXXXX";
    require(archive && mkdtemp(path));
    int outside = folder_open(AT_FDCWD, path);
    require(mkdirat(outside, "inside", S_IRWXU) == 0);
    int inside = folder_open(outside, "inside");
    archive_begin(archive, file, note);
    enum pack_verdict verdict = archive_unpack(archive, inside);
    require(verdict == PACK_GOOD || verdict == PACK_DAMAGED);
    inventory_remove_own(inside); /* the input may have written one */
    require(folder_each(outside, is_the_folder, NULL));
    if (verdict == PACK_GOOD && note->header.payload_size)
        count_accepted();
    require(!close(inside) && !close(outside) && remove_whole(AT_FDCWD, path));
    free(archive);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct note note = {{.kind = STUB_OF_ARCHIVE, .payload_size = size}};
    struct hash hash = {0};
    int file = memfd_create("pack", 0);
    hash_more(&hash, data, size);
    hash_finish(&hash, note.header.payload_hash);
    require(pwrite(file, data, size, (off_t)note_payload_at(&note)) == (ssize_t)size);
    for (uint32_t version = OLDEST_PACK_VERSION; version <= PACK_VERSION; version++) {
        note.header.version = version;
        unpack(file, &note);
    }
    require(pwrite(file, data, size, 0) == (ssize_t)size);
    require(note_read(file, &note) != PACK_FAILED);
    free(note.words);
    close(file);
    return 0;
}
