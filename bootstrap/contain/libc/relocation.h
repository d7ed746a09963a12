/* Relocating the template's data as far as that is the same for all copies. */
#ifndef BERTH_CONTAIN_LIBC_RELOCATION_H
#define BERTH_CONTAIN_LIBC_RELOCATION_H

#include "berth.h"
#include "template.h"

berth_status template_relocate(struct libc_template *template);

#endif
