/* Takes the files that a recorded run has touched, and tells the user of those that are left
 * out. */
#ifndef BERTH_HOST_PACK_TOUCHED_H
#define BERTH_HOST_PACK_TOUCHED_H
#include "pack.h"
#include "starts.h"

/* `log` is that of trace.h. */
void take_touched(struct pack *pack, const struct starts *starts, const struct buffer *log);

void report_left_out(struct pack *pack);

#endif
