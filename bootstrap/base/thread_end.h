/* Work to be done when the calling thread ends. All of it shares one pthread key. */
#ifndef BERTH_BASE_THREAD_END_H
#define BERTH_BASE_THREAD_END_H

/* The stages run in this order. Work that is asked for again meanwhile gets another round, as the
 * destructors of pthread keys do. */
enum thread_end_stage {
    THREAD_END_DESTRUCTORS,
    THREAD_END_KEYS,
    THREAD_END_MEMORY,
    THREAD_END_STAGES
};

struct thread_end {
    enum thread_end_stage stage;
    void (*function)(void);
};

/* Has `work` done when the calling thread ends. Only its address is kept, so it must be static.
 * Asking twice before the end is the same as asking once. */
void at_thread_end(const struct thread_end *work);

#endif
