/* Saying why modules do not link, in terms of their real files. */
#ifndef BERTH_IMAGE_LINK_ERRORS_H
#define BERTH_IMAGE_LINK_ERRORS_H

#include "berth.h"
#include "image.h"
#include "module.h"

/* For a caller that has to repeat the failure in glibc's words. */
struct link_failure {
    const struct module *culprit; /* NULL unless a symbol is undefined */
    char *words;                  /* glibc's, without the file's name; the caller frees them */
};

/* Refuses a thread-local import that is defined as something else. */
berth_status link_check_thread_locals(const struct link_job *job);
/* Makes glibc's complaint this thread's error. */
berth_status link_explain_failure(const struct link_job *job, const struct image_set *set,
                                  const char *complaint, struct link_failure *failure);

#endif
