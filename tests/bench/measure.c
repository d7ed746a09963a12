/* Timing sides in turns. A ratio is taken within each round, so that drift in the machine's speed
 * cancels out; the figure is the median of the rounds, and the spread is their quartiles. */
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum {
    MAX_SIDES = 6,
    MIN_ROUNDS = 21,
    MAX_ROUNDS = 401,
    BATCH_NS = 4000000,
    ROW_SECONDS = 4
};

bool use_cpu_time;

static double read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double now(void) {
    struct rusage children;
    if (!use_cpu_time)
        return read_clock(CLOCK_MONOTONIC);
    getrusage(RUSAGE_CHILDREN, &children);
    return read_clock(CLOCK_PROCESS_CPUTIME_ID) +
           (double)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1e9 +
           (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1e3;
}

/* Nanoseconds for one call. */
static double time_batch(const struct side *side, unsigned batch) {
    if (side->report)
        return side->report(side->subject);
    if (side->prepare)
        side->prepare(side->subject);
    double start = now();
    for (unsigned i = 0; i < batch; i++)
        side->work(side->subject);
    return (now() - start) / batch;
}

/* This also warms the side up. */
static unsigned choose_batch(const struct side *side) {
    unsigned batch = side->batch ? side->batch : 1;
    time_batch(side, batch);
    while (!side->batch && time_batch(side, batch) * batch < (double)BATCH_NS)
        batch *= 2;
    return batch;
}

struct samples {
    size_t sides;
    size_t rounds;
    double times[MAX_SIDES][MAX_ROUNDS]; /* of one operation */
};

/* The order flips each round, so that no side always follows the same one. */
static void take_samples(struct samples *samples, const struct side *sides) {
    unsigned batches[MAX_SIDES];
    for (; sides[samples->sides].name; samples->sides++)
        batches[samples->sides] = choose_batch(&sides[samples->sides]);
    double end = now() + (double)ROW_SECONDS * 1e9;
    for (size_t round = 0; round < MIN_ROUNDS || (round < MAX_ROUNDS && now() < end); round++) {
        for (size_t turn = 0; turn < samples->sides; turn++) {
            size_t i = round % 2 ? samples->sides - 1 - turn : turn;
            samples->times[i][round] =
                time_batch(&sides[i], batches[i]) / (sides[i].operations ? sides[i].operations : 1);
        }
        samples->rounds++;
    }
}

struct summary {
    double low;
    double median;
    double high;
};

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* `divisors` may be NULL. */
static struct summary summarize(const double *values, const double *divisors, size_t count) {
    double sorted[MAX_ROUNDS];
    for (size_t i = 0; i < count; i++)
        sorted[i] = divisors ? values[i] / divisors[i] : values[i];
    qsort(sorted, count, sizeof *sorted, ascending);
    return (struct summary){sorted[count / 4], sorted[count / 2], sorted[count * 3 / 4]};
}

static void print_time(const char *name, double time) {
    static const char *const units[] = {"ns", "us", "ms"};
    size_t unit = 0;
    for (; time >= 1000 && unit + 1 < COUNT(units); unit++)
        time /= 1000;
    printf("  %-26s %7.2f %s", name, time, units[unit]);
}

/* The machine's drift cancels out of a ratio, but not out of a difference. So this is judged by
 * each side's first decile. */
static double print_difference(const char *name, const double *own, const double *peer,
                               size_t count) {
    double sorted[2][MAX_ROUNDS];
    for (size_t i = 0; i < 2; i++)
        qsort(memcpy(sorted[i], i ? peer : own, count * sizeof *own), count, sizeof *own,
              ascending);
    double added = sorted[0][count / 10] - sorted[1][count / 10];
    print_time(name, sorted[1][count / 2]);
    printf("   %.1f ns more in the quickest tenth, %.1f in the median", added,
           sorted[0][count / 2] - sorted[1][count / 2]);
    return added;
}

static bool reaches(struct goal goal, double figure, double bound) {
    return goal.inverted ? figure >= bound : figure <= bound;
}

bool judge(struct goal goal, double figure) {
    bool met = goal.must == 0 || reaches(goal, figure, goal.must);
    if (goal.must > 0)
        printf("   must %g: %s", goal.must, met ? "met" : "MISSED");
    if (goal.aim > 0)
        printf(", aim %g: %s", goal.aim, reaches(goal, figure, goal.aim) ? "met" : "short");
    putchar('\n');
    return met;
}

bool compare(struct goal goal, const struct side *sides) {
    struct samples samples = {0};
    take_samples(&samples, sides);
    const double *own = samples.times[0];
    bool met = true;
    print_time(sides[0].name, summarize(own, NULL, samples.rounds).median);
    printf("   %zu rounds\n", samples.rounds);
    for (size_t i = 1; i < samples.sides; i++) {
        const double *peer = samples.times[i];
        if (goal.is_difference) {
            met &= judge(goal, print_difference(sides[i].name, own, peer, samples.rounds));
            continue;
        }
        struct summary ratio = goal.inverted ? summarize(peer, own, samples.rounds)
                                             : summarize(own, peer, samples.rounds);
        print_time(sides[i].name, summarize(peer, NULL, samples.rounds).median);
        printf("   %.2f x%s (%.2f-%.2f)", ratio.median, goal.inverted ? " faster" : "", ratio.low,
               ratio.high);
        met &= judge(i == 1 ? goal : (struct goal){0}, ratio.median);
    }
    return met;
}
