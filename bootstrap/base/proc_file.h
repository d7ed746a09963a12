/* Reading the small files of /proc. */
#ifndef BERTH_BASE_PROC_FILE_H
#define BERTH_BASE_PROC_FILE_H

#include "macros.h"

#include <stdbool.h>
#include <stddef.h>

/* Reads the start of the file whose path `format` gives, as a string. False, with an empty string,
 * if nothing can be read. It takes no lock and is no cancellation point, so a signal handler may
 * call it. */
bool proc_file_read(char *text, size_t size, const char *format, ...) PRINTF(3, 4);

#endif
