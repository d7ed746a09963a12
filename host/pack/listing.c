/* Prints a line for each file and link, and then a summary from the note. The files come from the
 * tree of a new pack, the payload of a file or a walk of a folder. */
#include "listing.h"

#include "app_folder.h"
#include "closure.h"
#include "inventory.h"
#include "json.h"
#include "macros.h"
#include "output.h"
#include "places.h"
#include "report.h"
#include "tree.h"
#include "writer.h"

#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct listing {
    const struct pack *pack;
    bool as_json;
    size_t count;
    uint64_t size;
};

struct line {
    const char *place;
    uint64_t size;
    const char *link; /* these two may be NULL */
    const char *source;
};

static void print_json_line(const struct listing *listing, struct line line) {
    fputs(listing->count ? ",\n  {\"path\": " : "{\"files\": [\n  {\"path\": ", stdout);
    json_string(line.place);
    printf(", \"size\": %" PRIu64 ", \"link\": ", line.size);
    json_string(line.link);
    fputs(", \"source\": ", stdout);
    json_string(line.source);
    putchar('}');
}

static void print_line(struct listing *listing, struct line line) {
    if (strcmp(basename(line.place), PARTIAL_MARK) == 0)
        return;
    line.size = line.link ? 0 : line.size;
    if (listing->as_json) {
        print_json_line(listing, line);
    } else {
        printf("%11" PRIu64 "  ", line.size);
        print_harmless(line.place);
        if (line.link || line.source) {
            fputs(line.link ? " -> " : "  from ", stdout);
            print_harmless(line.link ? line.link : short_path(line.source));
        }
        putchar('\n');
    }
    listing->count++;
    listing->size += line.size;
}

static void print_json_libraries(const struct note *note) {
    const char *separator = "";
    fputs(", \"system_libraries\": [", stdout);
    for (const char *word = NULL; (word = note_next(note, word));)
        if (*word == TAG_SYSTEMS_LIBRARY) {
            fputs(separator, stdout);
            json_string(basename(word + 1));
            separator = ", ";
        }
    putchar(']');
}

static void print_json_left_out(const struct strings *left_out) {
    for (size_t i = 0; i < left_out->count; i += 2) {
        fputs(i ? ",\n  {\"path\": " : ", \"left_out\": [\n  {\"path\": ", stdout);
        json_string(left_out->items[i]);
        fputs(", \"reason\": ", stdout);
        json_string(left_out->items[i + 1]);
        fputs(i + 2 < left_out->count ? "}" : "}\n]", stdout);
    }
}

static void print_libraries(const struct listing *listing, const struct note *note) {
    bool has_driver = false;
    for (const char *word = NULL; (word = note_next(note, word));)
        if (*word == TAG_SYSTEMS_LIBRARY) {
            printf("%11s  ", "");
            print_harmless(basename(word + 1));
            puts(" is left to the system");
            has_driver |= is_graphics_driver(basename(word + 1));
        }
    if (has_driver && listing->pack)
        printf("%11s  To pack the graphics libraries too, give --include 'lib*.so*'\n", "");
}

static void print_json_end(const struct listing *listing, const struct note *note) {
    printf("%s], \"size\": %" PRIu64 ", \"name\": ", listing->count ? "\n" : "{\"files\": [",
           listing->size);
    json_string(note_find(note, TAG_NAME));
    fputs(", \"glibc\": ", stdout);
    json_string(note_find(note, TAG_OLDEST_GLIBC));
    fputs(", \"dotnet\": ", stdout);
    json_string(note_find(note, TAG_RUNTIME));
    print_json_libraries(note);
    if (listing->pack)
        print_json_left_out(&listing->pack->left_out);
    puts("}");
}

static void print_end(const struct listing *listing, const struct note *note) {
    const char *glibc = note_find(note, TAG_OLDEST_GLIBC);
    const char *runtime = note_find(note, TAG_RUNTIME);
    if (listing->as_json) {
        print_json_end(listing, note);
        return;
    }
    print_libraries(listing, note);
    printf("%11" PRIu64 "  bytes in all. ", listing->size);
    print_harmless(note_find(note, TAG_NAME));
    fputs(glibc ? " needs glibc " : " needs no glibc of the system's", stdout);
    print_harmless(glibc ? glibc : "");
    fputs(glibc ? " or later" : "", stdout);
    fputs(runtime ? ", and the .NET runtime " : "", stdout);
    print_harmless(runtime ? runtime : "");
    puts(".");
}

static void print_entry(struct pack_entry *entry, void *user) {
    struct listing *listing = user;
    if (entry->kind == ENTRY_FOLDER)
        return;
    bool is_link = entry->kind == ENTRY_LINK;
    char *source = source_of(listing->pack, entry);
    print_line(listing, (struct line){entry->place, entry_size(entry), is_link ? source : NULL,
                                      is_link ? NULL : source});
    free(source);
}

void list_new_pack(const struct pack *pack, bool as_json) {
    struct listing listing = {pack, as_json};
    tree_walk(pack, print_entry, &listing);
    print_end(&listing, &(struct note){{.words_size = pack->note.size}, pack->note.bytes});
}

/* If `listing` is NULL, it only checks the payload. list_pack does that first, since the hash is
 * known only at the end. */
static void list_archive(struct listing *listing, const char *path, int file,
                         const struct note *note) {
    static LARGE char place[(DEEPEST_ENTRY + 1) * (NAME_MAX + 1) + 1];
    size_t lengths[DEEPEST_ENTRY + 2] = {0};
    struct archive *archive = must(calloc(1, sizeof *archive));
    archive_begin(archive, file, note);
    while (archive_next(archive)) {
        const struct entry_header *entry = &archive->entry;
        char *end = stpcpy(place + lengths[entry->depth], archive->name);
        if (entry->kind == ENTRY_FOLDER)
            lengths[entry->depth + 1] = (size_t)(stpcpy(end, "/") - place);
        else if (listing && strcmp(place, INVENTORY_NAME) != 0)
            print_line(listing, (struct line){place, entry->size,
                                              entry->kind == ENTRY_LINK ? archive->link : NULL});
    }
    if (archive->verdict)
        give_up(EXIT_CANNOT_RUN, "cannot read %s: %s", path, verdict_in_words(archive->verdict));
    free(archive);
}

static int by_name(const FTSENT **one, const FTSENT **other) {
    return strcmp((*one)->fts_name, (*other)->fts_name);
}

static void list_folder(struct listing *listing, const char *program, const struct note *note) {
    char *folder = folder_of_path(program);
    char *files = must_format("%s/%s" FILES_SUFFIX, folder, note_find(note, TAG_NAME));
    FTS *walk = must(fts_open((char *[]){files, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name));
    for (const FTSENT *each = NULL; (each = fts_read(walk));) {
        char link[PATH_MAX] = "";
        if (each->fts_errno)
            give_up(EXIT_CANNOT_RUN, "cannot read %s: %s", each->fts_path,
                    strerror(each->fts_errno));
        bool is_link = readlink(each->fts_path, link, sizeof link - 1) > 0;
        if (!S_ISDIR(each->fts_statp->st_mode) &&
            strcmp(path_below(each->fts_path, files), INVENTORY_NAME) != 0)
            print_line(listing,
                       (struct line){path_below(each->fts_path, files),
                                     (uint64_t)each->fts_statp->st_size, is_link ? link : NULL});
    }
    fts_close(walk);
    free(files);
    free(folder);
}

void list_pack(const char *path, bool as_json) {
    struct listing listing = {NULL, as_json};
    struct note note;
    char *name = name_of_folder_pack(path);
    char *program = name ? must_format("%s/%s", path, name) : must(strdup(path));
    int file = open_pack(program, &note);
    if (note.header.kind == STUB_OF_FOLDER) {
        list_folder(&listing, program, &note);
    } else {
        list_archive(NULL, path, file, &note);
        list_archive(&listing, path, file, &note);
    }
    print_end(&listing, &note);
    close(file);
    free(note.words);
    free(program);
    free(name);
}
