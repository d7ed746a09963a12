/* The memory that a context has, of its heap and its mappings together, and its limit. */
#ifndef BERTH_CONTAIN_HEAP_BUDGET_H
#define BERTH_CONTAIN_HEAP_BUDGET_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct budget {
    size_t limit; /* 0 for none */
    atomic_size_t used;
    atomic_size_t peak;
};

/* False, with errno set and nothing taken, if that would pass the limit. */
static inline bool budget_take(struct budget *budget, size_t size) {
    size_t used = budget->used;
    do {
        if (size > PTRDIFF_MAX || (budget->limit && used + size > budget->limit)) {
            errno = ENOMEM;
            return false;
        }
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + size));
    return true;
}

/* Once what was taken has really been had. */
static inline void budget_note_peak(struct budget *budget) {
    size_t used = budget->used;
    for (size_t peak = budget->peak;
         used > peak && !atomic_compare_exchange_weak(&budget->peak, &peak, used);) {
    }
}

static inline void budget_give(struct budget *budget, size_t size) {
    budget->used -= size;
}

#endif
