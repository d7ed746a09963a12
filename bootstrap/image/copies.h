/* An executable's COPY relocations.
 *
 * An executable has its own copies of variables such as optind and stdout, and every library is
 * meant to use those. Private libraries do, as the executable leads their scope. glibc and the
 * shared libraries do not, so their GOT entries are pointed at the copies.
 */
#ifndef BERTH_COPIES_H
#define BERTH_COPIES_H

#include "base/list.h"
#include "berth.h"

struct context;
struct module;

/* The name of the first copy that is not known to be handled, or NULL. `scope` is the
 * executable's closure, itself first. */
const char *copies_first_unknown(const struct list *scope);

/* Fills the copies from a contained context's own libc. */
typedef void *libc_lookup(const struct module *libc, const char *name, const char *version);
berth_status copies_fill(const struct list *scope, const struct module *libc, libc_lookup *look_up);

/* Fills them from the host's, and turns glibc to them for good. */
berth_status copies_install(const struct list *scope);
/* Does the same for a shared library of a later load, if its context runs the executable. */
berth_status copies_extend(const struct context *context, struct module *library);

/* Where glibc now keeps the variable that the host has at `address`. */
void *libc_variable(void *address);
/* The value of `environ` as libc sees it. */
char **libc_environment(void);

#endif
