/* What would end a Python that had loaded it with ctypes. */
#include <stdlib.h>

int give_up(void);
int stumble(void);

int *nowhere;

int give_up(void) {
    exit(3);
}

int stumble(void) {
    return *nowhere;
}
