/* Finding berth's own files. */
#ifndef BERTH_INSTALLED_H
#define BERTH_INSTALLED_H

/* A path that the caller frees; or NULL, with errno set. installed_module answers likewise. */
char *installed_header(const char *name);

#endif
