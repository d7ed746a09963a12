/* The format of a pack, version 2, which docs/packs.md describes. A file is the stub, a **note**
 * that tells the stub what to start, and a payload. This part has the note and the hash; archive.h
 * has the payload's entries. The stub uses this too. */
#ifndef BERTH_PACK_FORMAT_H
#define BERTH_PACK_FORMAT_H

#include "target.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PACK_MAGIC "berthpak"
/* A folder pack holds the program NAME, and its files in a folder NAME with this suffix. */
#define FILES_SUFFIX ".files"

/* The packed glibc has these names in place of GCONV_PATH and LOCPATH, so that no other glibc is
 * led to its modules. Each is as long as the name that it replaces. */
#define CHARACTER_SETS_VARIABLE "BERTH_SETS"
#define LOCALES_VARIABLE "BERTH_L"
#define CHARACTER_SETS_PLACE "lib/gconv"
#define LOCALES_PLACE "lib/locale"

/* What a pack has taken from the system lies below this place, each file at its own path. */
#define MIRROR_PLACE "system"
/* A folder in the mirror that holds a file of this name has only some of the system's entries. */
#define PARTIAL_MARK ".berth-partial"
/* Tells the program the path of the pack's file. */
#define PACK_VARIABLE "BERTH_PACK"

enum {
    PACK_VERSION = 2,
    OLDEST_PACK_VERSION = 1,
    PACK_PAGE = LARGEST_PAGE, /* so that an executable can be mapped from its place */
    LARGEST_NOTE = 1 << 20
};

/* What follows the stub and its note. */
enum stub_kind {
    STUB_OF_ARCHIVE = 1, /* the pack's files */
    STUB_OF_FOLDER = 2,  /* nothing: they lie beside it */
    STUB_OF_PROGRAM = 3  /* an executable */
};

struct note_header {
    char magic[8];
    uint32_t version;
    uint32_t kind;
    uint64_t words_size;
    uint64_t payload_size;
    uint64_t payload_hash[2];
    uint64_t seal; /* of all above, and of the words */
};

/* A note's words each begin with a tag and end with a NUL. A place is a path in the pack's files.
 */
enum tag {
    TAG_NAME = 'n',
    TAG_OLDEST_GLIBC = 'g',
    TAG_RUNTIME = 'r',  /* of .NET */
    TAG_PRIVATE = 'x',  /* the pack has a file that not everybody may read */
    TAG_FILES = 'o',    /* the folder of the pack's files, relative to the stub's */
    TAG_VARIABLE = 'v', /* NAME=VALUE, for the environment */
    /* A library that is left to the system: its path where the pack was made, or its name. */
    TAG_SYSTEMS_LIBRARY = 'y',
    TAG_PROGRAMS_PLACE = 'b', /* goes to the front of PATH */
    TAG_NEEDS_PROGRAMS = 'B', /* that place has more programs than berth */
    /* These two make up the command to start. In an executable's note they make up the launcher. */
    TAG_WORD = 'w',
    TAG_PLACE = 'p',
    TAG_STARTED_AS = 'a', /* a word too: the name of the link that has led to the pack, or "" */
    TAG_TAKES_NAME = 'A', /* the command's first word gets that name */
    /* The rest are for the note of an executable (STUB_OF_PROGRAM). */
    TAG_LINKER = 'i',  /* a place; without it, the program's own interpreter */
    TAG_LIBRARY = 'l', /* a name, followed by its TAG_LIBRARY_PLACE */
    TAG_LIBRARY_PLACE = 'm',
    TAG_SEARCH_PLACE = 'f',
    TAG_SERVICES_PLACE = 's',
    TAG_THREAD_LOCAL_SIZE = 't',
    TAG_CHOOSES_NEWEST = 'c',
    TAG_HAS_BUILDS = 'h', /* some library has glibc-hwcaps beside its place */
    TAG_REDIRECTS = 'R'   /* the program's paths lead to MIRROR_PLACE */
};

struct note {
    struct note_header header;
    char *words;
    uint64_t at; /* in its file, and so the stub's size */
};

enum pack_verdict {
    PACK_GOOD,
    PACK_NONE,
    PACK_NEWER,
    PACK_FOREIGN,
    PACK_CUT,
    PACK_DAMAGED,
    PACK_FAILED /* errno says why */
};

/* The state of a hash, which starts zeroed. The hash finds damage and tells contents apart, but
 * does not resist forgery. */
struct hash {
    uint64_t lanes[4];
};

/* Only the last piece may have a size that is no multiple of 32. */
void hash_more(struct hash *hash, const void *bytes, size_t size);
void hash_finish(const struct hash *hash, uint64_t out[2]);

static inline uint64_t whole_pages(uint64_t size) {
    return (size + PACK_PAGE - 1) & -(uint64_t)PACK_PAGE;
}

static inline uint64_t note_payload_at(const struct note *note) {
    return whole_pages(note->at + sizeof note->header + note->header.words_size);
}

/* Where the last loaded byte of an ELF file ends, given the file's first bytes. Returns 0 if those
 * are not a sound ELF header with its program headers. */
uint64_t loaded_size(const void *head, size_t size);
uint64_t note_seal(const struct note *note);
/* Reads and checks the note of an open file. The caller frees `words`. */
enum pack_verdict note_read(int file, struct note *note);
/* The word after that one, or the first for NULL. NULL after the last. */
const char *note_next(const struct note *note, const char *word);
/* The text of the first word with that tag, or NULL. */
const char *note_find(const struct note *note, enum tag tag);
/* The verdict as text, to follow the file's name in a message. */
const char *verdict_in_words(enum pack_verdict verdict);

#endif
