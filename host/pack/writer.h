/* Writes a gathered pack as one file. */
#ifndef BERTH_PACK_WRITER_H
#define BERTH_PACK_WRITER_H

#include "pack.h"

/* Returns false and sets errno if a write fails. */
bool write_archive(const struct pack *pack, int file);
/* The stub with its note, as whole pages. The caller frees the bytes. */
struct buffer stub_with_note(const struct buffer *stub, struct note_header header,
                             const struct buffer *words);
/* The entry's size in the pack, with its stub if it has one. */
uint64_t entry_size(const struct pack_entry *entry);

#endif
