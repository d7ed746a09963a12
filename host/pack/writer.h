/* Writing a pack as one file, a chunk at a time. Each gives false with errno. */
#ifndef BERTH_PACK_WRITER_H
#define BERTH_PACK_WRITER_H

#include "pack.h"

bool write_archive(const struct pack *pack, int file);
/* The stub with its note, as whole pages. The caller frees the bytes. */
struct buffer stub_with_note(const struct buffer *stub, struct note_header header,
                             const struct buffer *words);
/* As it will be in the pack. */
uint64_t entry_size(const struct pack_entry *entry);

#endif
