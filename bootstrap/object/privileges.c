/* Judges an executable by its mode, its file capabilities and its interpreter. The answers are
 * phrases for messages. */
#include "privileges.h"

#include "checked_files.h"
#include "machine.h"
#include "object.h"

#include <fcntl.h>
#include <gnu/lib-names.h>
#include <string.h>

const char *object_why_privileged(const struct object *object) {
    mode_t mode = object->status.st_mode;
    /* The kernel ignores the set-gid bit of a file that its group cannot execute. */
    if ((mode & S_ISUID) || ((mode & S_ISGID) && (mode & S_IXGRP)))
        return "it is set-uid or set-gid";
    if (object->traits & FILE_HAS_CAPABILITIES)
        return "it has file capabilities";
    return NULL;
}

const char *object_why_no_paths(const struct object *object) {
    const char *privilege = object_why_privileged(object);
    if (privilege)
        return privilege;
    if (!object->elf.interpreter)
        return "it is statically linked";
    if (strcmp(object->elf.interpreter, MACHINE_LINKER_FOLDER LD_SO) != 0)
        return "it has another interpreter than the system's";
    return NULL;
}
