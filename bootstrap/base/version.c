/* The release's number. */
#include "berth.h"

const char *berth_version(void) {
    return BERTH_RELEASE;
}
