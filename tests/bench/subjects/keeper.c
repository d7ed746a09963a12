/* A small module that really uses stdio and malloc. */
#include <stdio.h>
#include <stdlib.h>

int keeper_allocate(void);

char *keeper_block;

int keeper_allocate(void) {
    FILE *sink = fopen("/dev/null", "w");
    if (!sink || !(keeper_block = malloc(100)))
        return 0;
    snprintf(keeper_block, 100, "%d %g", 42, 1.5);
    int written = fprintf(sink, "%s\n", keeper_block);
    return fclose(sink) == 0 && written == 7;
}
