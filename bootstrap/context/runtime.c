#include "runtime.h"

#include "base/lock.h"

void runtime_release(berth_runtime *runtime) {
    lock();
    bool last = --runtime->references == 0;
    unlock();
    if (last)
        runtime->destroy(runtime);
}
