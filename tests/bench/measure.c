/* Timing sides in turns. A ratio is taken within each round, so that drift in the machine's speed
 * cancels out; the figure is the median of the rounds, and the spread is their quartiles. A row
 * with a limit goes on until it is clear on which side of that the median lies, or its time is up.
 */
#include "bench.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum {
    MAX_SIDES = 6,
    MIN_ROUNDS = 15,
    MAX_ROUNDS = 4001,
    BATCH_NS = 4000000,
    MIN_SECONDS = 2,
    MAX_SECONDS = 40
};

#define CLOSE 0.06 /* of the limit */

bool use_cpu_time;
bool was_close;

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

double time_batch(const struct side *side, unsigned batch) {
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

struct summary {
    double low;
    double median;
    double high;
    /* The true median lies between these, with a confidence of 99%. */
    double least;
    double most;
};

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* `divisors` may be NULL. The number of samples below the median is binomial, with a deviation of
 * half the root of their count. */
static struct summary summarize(const double *values, const double *divisors, size_t count) {
    static double sorted[MAX_ROUNDS];
    for (size_t i = 0; i < count; i++)
        sorted[i] = divisors ? values[i] / divisors[i] : values[i];
    qsort(sorted, count, sizeof *sorted, ascending);
    size_t reach = (size_t)ceil(2.58 * sqrt((double)count) / 2);
    return (struct summary){sorted[count / 4], sorted[count / 2], sorted[count * 3 / 4],
                            sorted[count / 2 - reach], sorted[count / 2 + reach]};
}

static struct summary ratio_to(const struct samples *samples, size_t peer, struct goal goal) {
    return goal.inverted ? summarize(samples->times[peer], samples->times[0], samples->rounds)
                         : summarize(samples->times[0], samples->times[peer], samples->rounds);
}

static bool is_decided(const struct samples *samples, struct goal goal) {
    struct summary ratio = ratio_to(samples, 1, goal);
    return goal.must < ratio.least || goal.must > ratio.most;
}

/* The order flips each round, so that no side always follows the same one. */
static void take_round(struct samples *samples, const struct side *sides, const unsigned *batches) {
    for (size_t turn = 0; turn < samples->sides; turn++) {
        size_t i = samples->rounds % 2 ? samples->sides - 1 - turn : turn;
        samples->times[i][samples->rounds] =
            time_batch(&sides[i], batches[i]) / (sides[i].operations ? sides[i].operations : 1);
    }
    samples->rounds++;
}

static void take_samples(struct samples *samples, const struct side *sides, struct goal goal) {
    unsigned batches[MAX_SIDES] = {0};
    for (; sides[samples->sides].name; samples->sides++)
        batches[samples->sides] = choose_batch(&sides[samples->sides]);
    double start = read_clock(CLOCK_MONOTONIC);
    for (bool is_enough = false; !is_enough && samples->rounds < MAX_ROUNDS;) {
        take_round(samples, sides, batches);
        double seconds = (read_clock(CLOCK_MONOTONIC) - start) / 1e9;
        is_enough = samples->rounds >= MIN_ROUNDS && seconds >= MIN_SECONDS &&
                    (seconds >= MAX_SECONDS || is_decided(samples, goal));
    }
}

static void print_side(const char *name, double time, struct goal goal) {
    static const char *const units[] = {"ns", "us", "ms"};
    size_t unit = 0;
    for (; time >= 1000 && unit + 1 < COUNT(units); unit++)
        time /= 1000;
    printf("  %-26s %7.2f %s", name, time, goal.is_growth ? "x " : units[unit]);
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
    static struct samples samples;
    samples.sides = samples.rounds = 0;
    take_samples(&samples, sides, goal);
    bool met = true;
    was_close = fabs(ratio_to(&samples, 1, goal).median - goal.must) < CLOSE * goal.must;
    print_side(sides[0].name, summarize(samples.times[0], NULL, samples.rounds).median, goal);
    printf("   %zu rounds%s\n", samples.rounds,
           is_decided(&samples, goal) ? "" : "; too close to the limit to be sure");
    for (size_t i = 1; i < samples.sides; i++) {
        struct summary ratio = ratio_to(&samples, i, goal);
        print_side(sides[i].name, summarize(samples.times[i], NULL, samples.rounds).median, goal);
        printf("   %.2f x%s (%.2f-%.2f)", ratio.median, goal.inverted ? " faster" : "", ratio.low,
               ratio.high);
        met &= judge(i == 1 ? goal : (struct goal){0}, ratio.median);
    }
    return met;
}
