/* Finding berth's own modules and headers, wherever the installed tree lies. */
#ifndef BERTH_RESOLVE_INSTALLED_H
#define BERTH_RESOLVE_INSTALLED_H

/* The path of one of berth's modules, which the caller frees; or NULL, with errno set. */
char *installed_module(const char *name);
/* The real path of libberth.so, or of the program that it is part of; or NULL. */
const char *installed_file(void);
/* The folder of the public headers. NULL if they lie apart from the library, as in a system's own
 * folders. */
const char *headers_folder(void);

#endif
