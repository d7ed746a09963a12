/* The hash of a pack, and the reading of its note. Nothing records where the note is: it begins at
 * the page after the stub's last loaded byte, which the ELF headers give. */
#include "format.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t stir(uint64_t lane, uint64_t word) {
    lane = (lane ^ word) * 0x9e3779b97f4a7c15U;
    return (lane << 29 | lane >> 35) + 0x632be59bd9b4e019U;
}

static inline struct hash with_block(struct hash hash, const void *block) {
    uint64_t words[4];
    __builtin_memcpy(words, block, sizeof words);
    return (struct hash){{stir(hash.lanes[0], words[0]), stir(hash.lanes[1], words[1]),
                          stir(hash.lanes[2], words[2]), stir(hash.lanes[3], words[3])}};
}

void hash_more(struct hash *hash, const void *bytes, size_t size) {
    struct hash state = *hash;
    const char *at = bytes;
    for (; size >= sizeof state; at += sizeof state, size -= sizeof state)
        state = with_block(state, at);
    char last[sizeof state] = {[sizeof state - 1] = (char)size};
    *hash = size ? with_block(state, memcpy(last, at, size)) : state;
}

void hash_finish(const struct hash *hash, uint64_t out[2]) {
    out[0] = out[1] = 0;
    for (size_t i = 0; i < 8; i++) {
        out[0] = stir(out[0], hash->lanes[i % 4]);
        out[1] = stir(out[1] + out[0], hash->lanes[3 - i % 4]);
    }
}

uint64_t loaded_size(const void *head, size_t size) {
    const Elf64_Ehdr *header = head;
    if (size < sizeof *header || memcmp(head, ELFMAG, SELFMAG) != 0 || header->e_phoff > size ||
        header->e_phoff % sizeof(uint64_t) ||
        header->e_phnum > (size - header->e_phoff) / sizeof(Elf64_Phdr))
        return 0;
    const Elf64_Phdr *segments = (const void *)((const char *)head + header->e_phoff);
    uint64_t end = 0;
    for (const Elf64_Phdr *each = segments; each < segments + header->e_phnum; each++)
        if (each->p_type == PT_LOAD && each->p_offset + each->p_filesz > end)
            end = each->p_offset + each->p_filesz;
    return end <= UINT32_MAX ? end : 0;
}

uint64_t note_seal(const struct note *note) {
    struct hash hash = {0};
    uint64_t seal[2];
    hash_more(&hash, &note->header, offsetof(struct note_header, seal));
    hash_more(&hash, note->words, note->header.words_size);
    hash_finish(&hash, seal);
    return seal[0];
}

static enum pack_verdict read_exactly(int file, void *bytes, size_t size, uint64_t at) {
    ssize_t got = pread(file, bytes, size, (off_t)at);
    if (got < 0)
        return PACK_FAILED;
    return (size_t)got < size ? PACK_CUT : PACK_GOOD;
}

/* The note of a pack for another processor begins at one of that processor's pages. */
static bool has_foreign_note(int file, uint64_t stub_size) {
    char magic[sizeof((struct note_header){0}).magic];
    for (uint64_t page = 4 << 10; page <= 64 << 10; page *= 2)
        if (read_exactly(file, magic, sizeof magic, (stub_size + page - 1) & -page) == PACK_GOOD &&
            memcmp(magic, PACK_MAGIC, sizeof magic) == 0)
            return true;
    return false;
}

static enum pack_verdict read_header(int file, struct note *note) {
    uint64_t head[128];
    ssize_t size = pread(file, head, sizeof head, 0);
    if (size < 0)
        return PACK_FAILED;
    if (!(note->at = whole_pages(loaded_size(head, (size_t)size))))
        return PACK_NONE;
    if (((const Elf64_Ehdr *)head)->e_machine != MACHINE_ELF_CODE)
        return has_foreign_note(file, loaded_size(head, (size_t)size)) ? PACK_FOREIGN : PACK_NONE;
    enum pack_verdict verdict = read_exactly(file, &note->header, sizeof note->header, note->at);
    if (verdict)
        return verdict == PACK_CUT ? PACK_NONE : verdict;
    if (memcmp(note->header.magic, PACK_MAGIC, sizeof note->header.magic) != 0)
        return PACK_NONE;
    if (note->header.version < OLDEST_PACK_VERSION || note->header.version > PACK_VERSION)
        return PACK_NEWER;
    return note->header.words_size - 1 < LARGEST_NOTE ? PACK_GOOD : PACK_DAMAGED;
}

/* The file may go on after the payload, so that a signature can be appended. */
enum pack_verdict note_read(int file, struct note *note) {
    struct stat status;
    *note = (struct note){0};
    enum pack_verdict verdict = read_header(file, note);
    size_t size = note->header.words_size;
    if (verdict)
        return verdict;
    if (!(note->words = malloc(size)) || fstat(file, &status) != 0)
        return PACK_FAILED;
    if ((verdict = read_exactly(file, note->words, size, note->at + sizeof note->header)))
        return verdict;
    if (note->header.seal != note_seal(note) || note->words[size - 1])
        return PACK_DAMAGED;
    uint64_t length = (uint64_t)status.st_size;
    return length < note_payload_at(note) ||
                   length - note_payload_at(note) < note->header.payload_size
               ? PACK_CUT
               : PACK_GOOD;
}

const char *note_next(const struct note *note, const char *word) {
    word = word ? word + strlen(word) + 1 : note->words;
    return word < note->words + note->header.words_size ? word : NULL;
}

const char *note_find(const struct note *note, enum tag tag) {
    for (const char *word = NULL; (word = note_next(note, word));)
        if (*word == (char)tag)
            return word + 1;
    return NULL;
}

const char *verdict_in_words(enum pack_verdict verdict) {
    if (verdict == PACK_NONE)
        return "it is no pack, or one that is cut short or damaged";
    if (verdict == PACK_NEWER)
        return "the pack is damaged, or made by a later release of berth";
    if (verdict == PACK_FOREIGN)
        return "the pack is for another processor, and this one is " MACHINE_NAME;
    if (verdict == PACK_CUT)
        return "the pack is cut short";
    return verdict == PACK_DAMAGED ? "the pack is damaged" : strerror(errno);
}
