/* Tries out the first copy of libc, to see that the template works on this glibc. It also finishes
 * the template with what only a running copy can show. */
#ifndef BERTH_CONTAIN_LIBC_CHECK_H
#define BERTH_CONTAIN_LIBC_CHECK_H

#include "berth.h"
#include "copy.h"
#include "image/module.h"
#include "template.h"

/* `libc` is a copy that has been started, and `cells` are that copy's. */
berth_status template_check(struct libc_template *template, const struct module *libc,
                            struct libc_cells *cells);

#endif
