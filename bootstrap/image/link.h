/* Having glibc link a set of images, and unlink it again. */
#ifndef BERTH_LINK_H
#define BERTH_LINK_H

#include "berth.h"
#include "code_pages.h"
#include "image.h"
#include "link_errors.h"
#include "module.h"
#include "shared.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Links the job's fresh modules, and runs none of their constructors. Once *out is closed and has
 * no survivor, the caller gives it to image_set_release. */
berth_status link_modules(const struct link_job *job, struct image_set **out,
                          struct link_failure *failure);
/* Asks glibc to unmap the modules, unless that was done before. */
void image_set_close(struct image_set *set);
/* An image that is still mapped after closing, or NULL. */
const struct image *image_set_survivor(const struct image_set *set);
/* A handle for the real dlsym, valid while the module is linked; or NULL. */
void *module_real_handle(const struct module *module);
/* Makes glibc take `name` to mean that library, from now on. */
berth_status link_name_shared(const struct shared *shared, const char *name);

/* A file of which glibc gets only the parts that it reads, and whose pages `map` then replaces. A
 * contained context's copy of libc is linked so. */
struct outline {
    const unsigned char *bytes;
    size_t size;
    const struct span *parts;
    size_t part_count;
    const char *path; /* for debuggers */
    bool (*map)(uintptr_t base);
};

/* The caller closes and releases *out, unless that is NULL, whatever the result. */
berth_status link_outline(const struct outline *outline, struct image_set **out);

#endif
