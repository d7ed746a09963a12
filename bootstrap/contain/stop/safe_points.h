/* Whether a thread that a signal has interrupted can be made to leave a stopped context. */
#ifndef BERTH_CONTAIN_STOP_SAFE_POINTS_H
#define BERTH_CONTAIN_STOP_SAFE_POINTS_H

#include "context/frame.h"

#include <stdbool.h>
#include <stdint.h>

enum readiness {
    READY, /* it holds nothing of the host's or of libc's that a jump would leave broken */
    NOT_YET,
    IN_THE_HOST /* it waits in a callback, which may take long and should not be disturbed */
};

/* For a handler of STOP_SIGNAL. If the thread is not READY, this prepares its way out where it can:
 * the thread will return to return_trap instead of the context's code, or leave the context's
 * signal handler that it is in. */
enum readiness safe_point_seek(const struct frame *frame, void *machine);
/* Whether berth's own work is under way on this thread, which a jump would leave half done. */
bool is_in_berths_work(void);

/* Whether one of the context's own threads can be paused for a checkpoint where it stands. */
bool may_be_saved_at(const struct frame *frame, const void *machine);

#endif
