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

/* copies_fill gives the copies their first values, taking libc's from a contained context's own. */
typedef void *libc_lookup(const struct module *libc, const char *name, const char *version);
berth_status copies_fill(const struct list *scope, const struct module *libc, libc_lookup *look_up);

/* Fills the copies from the host's libc, and points the shared libraries at them for good. */
berth_status copies_install(const struct list *scope);
/* Points a shared library of a later load at the copies, if its context runs the executable. */
berth_status copies_extend(const struct context *context, struct module *library);

/* Where glibc now keeps the variable that the host has at `address`. */
void *libc_variable(void *address);
/* The value of `environ` as libc sees it. */
char **libc_environment(void);

#endif
