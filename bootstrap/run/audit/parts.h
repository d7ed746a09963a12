/* What the audit module's files share. The module links nothing, not even libc, of which it would
 * get a second copy. ld.so holds its lock whenever it calls the module, so static buffers are
 * safe. */
#ifndef BERTH_AUDIT_PARTS_H
#define BERTH_AUDIT_PARTS_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

#define EXPORTED __attribute__((visibility("default")))
#define AFTER(text, literal) after(text, literal, sizeof(literal) - 1)

enum {
    LONGEST_PATH = 4096
};

struct piece {
    const char *bytes;
    size_t length;
};

/* rows.c */
/* What follows the prefix in `text`, or NULL if `text` does not begin with it. */
const char *after(const char *text, const char *prefix, size_t length);
bool is_same(const char *one, const char *other);
struct piece whole(const char *text);
size_t read_number(const char **text);
/* Takes the next string of a row, whose form audit.h gives, and moves *row past it. */
struct piece next_piece(const char **row);
/* The one buffer for paths. It lies behind the other variables, so that a start writes to only one
 * page of the module. */
extern char scratch[LONGEST_PATH];
/* Puts the piece, and then the strings up to a NULL, into `scratch`. */
char *compose(struct piece piece, const char *const *more);
/* The row's strings, with room for `spare` more and a NULL, in memory that is never freed. */
char **words_of(const char *row, size_t spare, size_t *count);

/* asking.c */
/* Gives a path; or `name` if the loaders have nothing to add, or NULL if they have failed. */
const char *ask_launcher(const char *launcher, const char *name, char **environment);
/* Closes the memory file of the last answer. */
void close_answer(void);

/* inherited.c. It returns unless this process is one of the app's programs. */
void restart_if_inherited(char **argv, char **environment);

/* services.c */
void services_prepare(const char *launcher, struct piece module);
bool is_libc(const struct link_map *map);
/* For each library that ld.so maps. It remembers libc, and gives a plugin its berth_service. */
void services_note(struct link_map *map, bool is_plugin);

#endif
