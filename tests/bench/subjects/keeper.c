#include <stdlib.h>
#include <string.h>

int keeper_allocate(void);

char *keeper_block;

int keeper_allocate(void) {
    return (keeper_block = malloc(100)) && memset(keeper_block, 1, 100);
}
