/* Gives the number of this release of the library. */
#include "berth.h"

const char *berth_version(void) {
    return BERTH_RELEASE;
}
