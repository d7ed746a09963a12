/* How much static TLS the linking of a job can take. */
#ifndef BERTH_IMAGE_TLS_NEEDS_H
#define BERTH_IMAGE_TLS_NEEDS_H

#include "base/list.h"
#include "image.h"

#include <stddef.h>

/* The most static TLS that linking the job can take, for static_tls_begin_open; 0 if it takes none.
 * Also 0 if it might take some for a module outside the job, which could then not be given back
 * with the job's own. */
size_t job_static_tls(const struct link_job *job);
/* The largest alignment of the blocks that it may make static. */
size_t job_tls_alignment(const struct link_job *job);
/* Once the job is linked, remembers which variables of the host and of shared libraries it has made
 * static. */
void job_note_static_tls(const struct link_job *job);
/* Adds the static_tls_extent of each of its modules, once they are mapped. */
void job_list_tls_extents(const struct link_job *job, struct list *extents);

#endif
