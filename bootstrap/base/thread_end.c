/* Each thread has a small table of the work that is due. The destructor of one pthread key runs
 * that work, stage by stage. */
#include "thread_end.h"

#include "macros.h"

#include <assert.h>
#include <pthread.h>

enum {
    KINDS_OF_WORK = 12
};

static THREAD_LOCAL const struct thread_end *due[KINDS_OF_WORK];
static pthread_key_t end_key;
static bool has_end_key;

static void thread_ends(void *unused) {
    (void)unused;
    for (enum thread_end_stage stage = 0; stage < THREAD_END_STAGES; stage++)
        for (size_t i = 0; i < KINDS_OF_WORK; i++) {
            const struct thread_end *work = due[i];
            if (work && work->stage == stage) {
                due[i] = NULL;
                work->function();
            }
        }
}

static void create_end_key(void) {
    has_end_key = pthread_key_create(&end_key, thread_ends) == 0;
}

void at_thread_end(const struct thread_end *work) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct thread_end **place = NULL;
    for (size_t i = KINDS_OF_WORK; i--;) {
        if (due[i] == work)
            return;
        place = due[i] ? place : &due[i];
    }
    assert(place);
    pthread_once(&once, create_end_key);
    if (has_end_key && pthread_setspecific(end_key, due) == 0)
        *place = work;
}
