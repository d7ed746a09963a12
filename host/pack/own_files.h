/* Takes berth's own files into a pack: the stub, the command and its modules. */
#ifndef BERTH_PACK_OWN_FILES_H
#define BERTH_PACK_OWN_FILES_H

#include "pack.h"

#define BERTH_PLACE "bin/berth"
#define SERVICES_PLACE "lib/berth/services.so"

/* The path of a file in lib/berth. */
char *own_file(const char *name);
/* The stub, as whole pages. */
const struct buffer *stub_bytes(void);
/* Takes the berth command, and those of its modules that the pack's programs need. */
void take_berth(struct pack *pack);
/* Decides which programs get a stub, and completes their notes. */
void give_stubs(struct pack *pack, const struct buffer *search_places);

#endif
