#include "bands.h"

#include "arch/calls.h"
#include "base/lock_files.h"
#include "context/context.h"
#include "ledger.h"
#include "settings.h"

#include <fcntl.h>
#include <sys/select.h>
#include <sys/syscall.h>

enum {
    FIRST_BANDED = 96, /* past most hosts' numbers; some programs look only at the first 256 */
    BAND_SIZE = 32,
    BANDS = (FD_SETSIZE - FIRST_BANDED) / BAND_SIZE
};

static _Atomic uint64_t owners[BANDS]; /* a context's id; or 0 */
static atomic_int context_count;

void bands_begin(struct context *context) {
    context_count += !descriptors_of(context)->is_counted;
    descriptors_of(context)->is_counted = true;
}

void bands_end(struct context *context) {
    context_count -= descriptors_of(context)->is_counted;
    descriptors_of(context)->is_counted = false;
    for (int band = 0; band < BANDS; band++)
        if (owners[band] == context->id)
            owners[band] = 0;
}

static bool has_owner(int number) {
    const struct record *record = record_at(number);
    return record && record->owner;
}

/* The new descriptor's own number counts as free. The ledger spares most system calls. */
static bool is_free(int number, int real) {
    return number == real || (!has_owner(number) && SYSTEM_CALL(SYS_fcntl, number, F_GETFD) < 0);
}

static int first_of(int band) {
    return FIRST_BANDED + band * BAND_SIZE;
}

/* The lowest free number in its bands, or the first of a new band; or -1. */
static int number_in_band(const struct context *context, int real) {
    for (int band = 0; band < BANDS; band++)
        for (int number = first_of(band);
             owners[band] == context->id && number < first_of(band + 1); number++)
            if (is_free(number, real))
                return number;
    for (int band = 0; band < BANDS; band++)
        if (!owners[band] && is_free(first_of(band), real) &&
            atomic_compare_exchange_strong(&owners[band], &(uint64_t){0}, context->id))
            return first_of(band);
    return -1;
}

/* A context borrows from a neighbour's band so that it can use select. It must not once it has very
 * many, or once those numbers have run out, since the neighbour then needs what it has. */
static bool may_borrow(const struct context *context) {
    bool have_run_out = has_owner(FD_SETSIZE);
    int count = 0;
    for (int band = 0; band < BANDS; band++)
        count += owners[band] == context->id;
    return !have_run_out && count <= BANDS / 4 && descriptors_of(context)->owned_end <= FD_SETSIZE;
}

static bool is_in_neighbours_band(const struct context *context, int real) {
    uint64_t owner = real >= FIRST_BANDED ? owners[(real - FIRST_BANDED) / BAND_SIZE] : 0;
    return owner && owner != context->id;
}

/* libc's posix_spawn refuses a number past the context's limit. */
static int choose_number(const struct context *context, int real) {
    int number = number_in_band(context, real);
    if (number >= 0)
        return (rlim_t)number < setting_descriptor_limit(context) ? number : real;
    return is_in_neighbours_band(context, real) && !may_borrow(context) ? FD_SETSIZE : real;
}

/* A move is a close, which would drop the host's record locks on the file. */
int band_move_into(const struct context *context, int real) {
    int number = context_count > 1 && real < FD_SETSIZE ? choose_number(context, real) : real;
    if (number == real || lock_files_matter(real))
        return real;
    bool closes_on_exec = SYSTEM_CALL(SYS_fcntl, real, F_GETFD) & FD_CLOEXEC;
    long copy = SYSTEM_CALL(SYS_fcntl, real, closes_on_exec ? F_DUPFD_CLOEXEC : F_DUPFD, number);
    if (copy < 0)
        return real;
    SYSTEM_CALL(SYS_close, real);
    return (int)copy;
}
