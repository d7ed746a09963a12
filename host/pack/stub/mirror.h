/* Chooses between the system's file and the pack's copy of it, for a path in a system call.
 *
 * A packed file wins. A packed folder wins if it is whole, or if the system lacks it. Whatever
 * would change a file gets the system's. All of this may run on any thread, and in a signal
 * handler. */
#ifndef BERTH_HOST_PACK_STUB_MIRROR_H
#define BERTH_HOST_PACK_STUB_MIRROR_H
#include <stdbool.h>
#include <stddef.h>

enum purpose {
    TO_READ,
    TO_ENTER, /* the system's folder comes first, since the system's own programs inherit it */
    TO_CHANGE
};

/* `files` is the folder of the pack's files. */
void mirror_begin(const char *files);

/* The room that mirror_choose needs for a path of that length. */
size_t mirror_room(size_t length);
/* Builds the path to give the kernel in `room`, and returns it; or NULL if `path` itself serves. A
 * relative path starts from the current folder. */
const char *mirror_choose(char *room, const char *path, enum purpose purpose);

bool is_in_pack(const char *path);
/* Whether an open folder is one of the packed copies. */
bool mirror_has_folder(int folder);
/* Turns a path in the mirror into the system's that it stands for. False if it is none. */
bool mirror_strip(char *path);

#endif
