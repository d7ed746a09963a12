/* Counts down a runtime's references. It is here and not in runtime/, since an unload may drop the
 * last one. */
#include "runtime.h"

#include "base/lock.h"

void runtime_release(berth_runtime *runtime) {
    lock();
    bool last = --runtime->references == 0;
    unlock();
    if (last)
        runtime->destroy(runtime);
}
