/* Divides the numbers from FIRST_BANDED up to FD_SETSIZE into bands, which contexts claim as they
 * need them. descriptor_adopt moves a new descriptor into one by copying and closing it. */
#include "bands.h"

#include "arch/calls.h"
#include "base/lock_files.h"
#include "context/context.h"
#include "ledger.h"
#include "settings.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/syscall.h>

enum {
    FIRST_BANDED = 96, /* past most hosts' numbers */
    BAND_SIZE = 32,
    BANDS = (FD_SETSIZE - FIRST_BANDED) / BAND_SIZE,
    HEADROOM = 256 /* for the 128 descriptors of berth's cache, and as many more of the host's */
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

/* `real` is the new descriptor's own number, and counts as free. A number that the ledger shows as
 * owned needs no system call. */
static bool is_free(int number, int real) {
    return number == real || (!has_owner(number) && SYSTEM_CALL(SYS_fcntl, number, F_GETFD) < 0);
}

static int first_of(int band) {
    return FIRST_BANDED + band * BAND_SIZE;
}

/* How many bands begin below a number. */
static int bands_below(rlim_t number) {
    int count = 0;
    while (count < BANDS && (rlim_t)first_of(count) < number)
        count++;
    return count;
}

/* The lowest free number below `limit` in the context's bands; or -1. */
static int number_in_own_band(const struct context *context, int real, rlim_t limit) {
    for (int band = 0; band < BANDS; band++)
        for (int number = first_of(band);
             owners[band] == context->id && number < first_of(band + 1); number++)
            if ((rlim_t)number < limit && is_free(number, real))
                return number;
    return -1;
}

static bool claim(const struct context *context, int band, int real) {
    return !owners[band] && is_free(first_of(band), real) &&
           atomic_compare_exchange_strong(&owners[band], &(uint64_t){0}, context->id);
}

/* Claims a band below `limit`, and gives its first number; or -1.
 *
 * Whoever opens a descriptor gets the lowest free number, if only until the move. In a band near
 * that number, other files would come and go at the context's numbers all the time. `real` shows
 * where it is now. So this takes the first band that is HEADROOM away, or else the farthest. */
static int number_in_new_band(const struct context *context, int real, rlim_t limit) {
    int end = bands_below(limit);
    int far = bands_below((rlim_t)real + HEADROOM);
    for (int band = far; band < end; band++)
        if (claim(context, band, real))
            return first_of(band);
    for (int band = end - 1; band >= 0; band--)
        if (claim(context, band, real))
            return first_of(band);
    return -1;
}

/* When no band has room, a context may keep a number in a neighbour's band, so that it can still
 * use select. It must not once it has very many descriptors, or once the numbers below FD_SETSIZE
 * have run out, since the neighbour then needs its band. */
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

/* The number from which to copy the descriptor, or `real` to leave it. It is not moved to a band
 * past the context's limit on descriptors, since libc's posix_spawn refuses such a number. */
static int choose_number(const struct context *context, int real) {
    struct rlimit hosts;
    rlim_t limit = setting_descriptor_limit(context);
    if (getrlimit(RLIMIT_NOFILE, &hosts) == 0 && hosts.rlim_cur < limit)
        limit = hosts.rlim_cur;
    int number = number_in_own_band(context, real, limit);
    if (number < 0)
        number = number_in_new_band(context, real, limit);
    if (number >= 0)
        return number;
    return is_in_neighbours_band(context, real) && !may_borrow(context) ? FD_SETSIZE : real;
}

/* A file that may have record locks is not moved: a move closes the old number, which would drop
 * the host's locks on the file. */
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
