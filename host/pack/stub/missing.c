/* Names all the libraries that the pack leaves to the system and the system lacks, since ld.so
 * stops at the first. The search only approximates that of ld.so, so this is a notice, and ld.so
 * has the last word. */
#include "stub.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool exists(const char *path) {
    struct stat status;
    return fstatat(AT_FDCWD, path, &status, 0) == 0;
}

static bool is_in_one_of(const char *folders, const char *name) {
    for (char *folder = JOIN(folders), *end = folder; end; folder = end + 1) {
        if ((end = strchr(folder, ':')))
            *end = '\0';
        if (exists(JOIN(*folder ? folder : ".", "/", name)))
            return true;
    }
    return false;
}

/* ld.so.cache has each library's path as a string, so a search of its bytes is enough. */
static bool is_in_linkers_cache(const char *name) {
    struct stat status = {0};
    int file = openat(AT_FDCWD, "/etc/ld.so.cache", O_RDONLY | O_CLOEXEC);
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    const char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    size_t length = strlen(name) + 1;
    close(file);
    for (size_t at = 0; bytes != MAP_FAILED && at + length < size; at++)
        if (bytes[at] == '/' && memcmp(bytes + at + 1, name, length) == 0)
            return true;
    return false;
}

static bool is_found(const struct stub *stub, const char *first_path) {
    const char *name = last_name(first_path);
    const char *users = variable(stub, "LD_LIBRARY_PATH");
    return (*first_path == '/' && exists(first_path)) || (users && is_in_one_of(users, name)) ||
           is_in_one_of("/usr/lib:/usr/lib64:/lib:/lib64", name) || is_in_linkers_cache(name);
}

void name_missing_libraries(const struct stub *stub) {
    const char *names = "";
    for (const char *word = NULL; (word = note_next(&stub->note, word));)
        if (*word == TAG_SYSTEMS_LIBRARY && !is_found(stub, word + 1))
            names = JOIN(names, *names ? ", " : "", last_name(word + 1));
    if (*names)
        warn(JOIN(last_name(stub->path), " needs libraries that this system lacks: ", names));
}
