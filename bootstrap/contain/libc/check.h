/* Trying the first copy of libc, to see that the template works and to finish it. */
#ifndef BERTH_CONTAIN_LIBC_CHECK_H
#define BERTH_CONTAIN_LIBC_CHECK_H

#include "berth.h"
#include "copy.h"
#include "image/module.h"
#include "template.h"

berth_status template_check(struct libc_template *template, const struct module *libc,
                            struct libc_cells *cells);

#endif
