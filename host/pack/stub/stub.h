/* What the files of the stub share. The stub is a small program that links nothing. It stands at
 * the front of a pack, and of each packed executable that needs it. Its note says what it is to
 * start. Nothing relocates it, so it must have no static tables of pointers. */
#ifndef BERTH_PACK_STUB_H
#define BERTH_PACK_STUB_H

#include "macros.h"
#include "pack/format.h"

#include <elf.h>
#include <sys/types.h>

struct stub {
    char **argv;
    char **environment;
    Elf64_auxv_t *auxiliary;
    int file; /* its own */
    struct note note;
    const char *path;  /* its own */
    const char *files; /* the folder of the pack's files */
};

/* A list with fixed room, ended by NULL. */
struct words {
    char **items;
    size_t count;
};

#define JOIN(...) join((const char *[]){__VA_ARGS__, NULL})

/* libc.c. Gives getauxval what the kernel has passed. */
void libc_start(const Elf64_auxv_t *auxiliary);

/* text.c */
/* Returns zeroed memory that is never freed, or exits. */
void *allocate(size_t size);
char *join(const char *const *parts);
/* The number as text, with at least `least` digits. With a `least` of 0, zero gives "". */
char *digits_of(uint64_t number, unsigned base, size_t least);
/* What follows the prefix, or NULL. */
const char *after(const char *text, const char *prefix);
void warn(const char *text);
/* Exits with 126. */
_Noreturn void give_up(const char *text);

/* environment.c */
const char *variable(const struct stub *stub, const char *name);
/* A copy of the environment, with room for as many more entries. */
struct words environment_with_room(const struct stub *stub, size_t more);
/* `entry` is NAME=VALUE. */
void environment_set(struct words *environment, char *entry);

/* paths.c */
/* The path that was given to exec. */
const char *own_name(void);
/* The absolute path of what is open as `file`, or NULL without /proc. */
char *path_of_open(int file);
/* The real path of the stub's file; or, if that cannot be found out, its name. */
const char *own_path(void);
/* The real path without a look into /proc; NULL if the name leads through a link. */
const char *own_path_without_links(void);
/* What follows the last slash. */
const char *last_name(const char *path);
/* The folder of a path, with a slash at its end. */
char *folder_of(const char *path);
char *path_of_place(const struct stub *stub, const char *place);

/* cache.c. The pack's **entry** in the cache: the folder of its files, unpacked first if need
 * be. */
const char *cache_entry(const struct stub *stub);

/* A private folder, with a slash at its end, for what divert.c finds out; or NULL. */
const char *cache_for_sites(const struct stub *stub);

/* divert.c. Leads the system calls of the dynamic linker at `base` to redirect.c. */
void divert_linker(const struct stub *stub, uintptr_t base);
/* Does the same for a libc. The audit module calls it as soon as ld.so has mapped one. */
void divert_libc(uintptr_t base);

/* missing.c. Names all the libraries that the program needs of the system, and will not find. */
void name_missing_libraries(const struct stub *stub);

/* mend.c. These take the open folder of an entry of the cache. */
enum {
    DAY = 24 * 60 * 60
};
/* The seconds since the last full check, which a start makes once a day; -1 without an
 * inventory. */
int64_t entry_age(int entry);
/* The quick check of most starts. False also if the full one is due. */
bool entry_seems_whole(int entry);
/* The full check, for which the entry must be locked. */
bool entry_is_whole(int entry);
/* Takes what the entry lacks from a fresh copy of it. False with errno. */
bool entry_mend(int entry, int fresh);

/* prune.c */
#define PARTIAL ".part" /* the suffix of an entry that is still being unpacked */
void prune(int cache);

/* libraries.c. The environment, with the variables that tell ld.so of the pack's libraries. */
struct words environment_for_program(const struct stub *stub);

/* program.c. Becomes the executable that follows the stub. */
_Noreturn void program_start(const struct stub *stub);

#endif
