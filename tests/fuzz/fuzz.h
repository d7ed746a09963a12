/* What the fuzz targets share. */
#ifndef BERTH_FUZZ_H
#define BERTH_FUZZ_H

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Ends the run, so that libFuzzer keeps the input. */
#define require(condition) ((condition) ? (void)0 : broken(#condition, __FILE__, __LINE__))

static inline _Noreturn void broken(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
    abort();
}

/* The input up to its first NUL, in a block of just that size. The caller frees it. */
static inline char *as_string(const uint8_t *data, size_t size) {
    char *string = strndup((const char *)data, size);
    require(string);
    return string;
}

static unsigned long accepted_inputs;

static inline void report_accepted(void) {
    fprintf(stderr, "%lu inputs accepted\n", accepted_inputs);
}

/* A reader that refused every input would pass all other checks, so the tests look for this. */
static inline void count_accepted(void) {
    if (accepted_inputs++ == 0)
        require(!atexit(report_accepted));
}

static char input_path[] = "./input-XXXXXX";

static inline void remove_input(void) {
    unlink(input_path);
}

/* An executable file with these bytes, until the next call. It is closed, since berth would wait
 * for its writer. */
static inline const char *as_file(const void *data, size_t size) {
    static bool exists;
    int file = exists ? open(input_path, O_WRONLY) : mkstemp(input_path);
    require(file >= 0 && (exists || (!fchmod(file, S_IRWXU) && !atexit(remove_input))));
    exists = true;
    require(write(file, data, size) == (ssize_t)size && !ftruncate(file, (off_t)size));
    require(!close(file));
    return input_path;
}

#endif
