/* A context's own generators are libc's reentrant ones, random_r and drand48_r. Their state is
 * allocated when it is first needed. */
#include "random.h"

#include "base/macros.h"
#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"
#include "image/module.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct generators {
    pthread_mutex_t lock; /* for random(), which libc locks too */
    atomic_bool has_random;
    atomic_bool has_rand48;
    bool has_seeded_table; /* until then `table` stands for the host's generator */
    struct random_data random;
    int32_t table[32];
    struct drand48_data rand48;
};

static _Atomic(struct generators *) *place_of(struct context *context) {
    return resource_use(context, &random_resource);
}

static void free_generators(struct context *context) {
    free(atomic_exchange(place_of(context), NULL));
}

static void unlock_generators(struct context *context) {
    struct generators *own = *place_of(context);
    if (own)
        pthread_mutex_init(&own->lock, NULL);
}

const struct resource random_resource = {RESOURCE_STATE(struct generators *),
                                         .free = free_generators, .after_fork = unlock_generators};

/* NULL without memory, and then the host's generators serve. */
static struct generators *generators_of(struct context *context) {
    struct generators *own = *place_of(context);
    if (own || !(own = calloc(1, sizeof *own)))
        return own;
    pthread_mutex_init(&own->lock, NULL);
    initstate_r(1, (char *)own->table, sizeof own->table, &own->random);
    if (!atomic_compare_exchange_strong(place_of(context), &(struct generators *){NULL}, own))
        free(own);
    return *place_of(context);
}

static bool runs_executable(const struct context *context) {
    return context->modules.executable;
}

/* The context's generators, locked; or NULL if the call is to use the host's. */
static struct generators *lock_random(const struct module *caller, bool seeds) {
    struct context *context = caller->context;
    struct generators *own =
        seeds || runs_executable(context) ? generators_of(context) : *place_of(context);
    if (!own || !(seeds || runs_executable(context) || own->has_random))
        return NULL;
    pthread_mutex_lock(&own->lock);
    return own;
}

/* The array that initstate was given begins one word before the state. */
static char *array_of(const struct generators *own) {
    return own ? (char *)(own->random.state - 1) : NULL;
}

/* Unlocks after a call that seeds or switches the state, and is true if libc has accepted that. The
 * first initstate or setstate returns `table` as the previous state. Code that puts it back
 * unseeded was drawing from the host's generator, and goes on with that. */
static bool unlock_seeded(struct generators *own, int result) {
    if (result == 0)
        own->has_random = own->has_seeded_table || array_of(own) != (char *)own->table;
    pthread_mutex_unlock(&own->lock);
    return result == 0;
}

static long hook_random(const struct module *caller) {
    struct generators *own = lock_random(caller, false);
    int32_t value = 0;
    if (!own)
        return random();
    random_r(&own->random, &value);
    pthread_mutex_unlock(&own->lock);
    return value;
}

static void hook_srandom(const struct module *caller, unsigned seed) {
    struct generators *own = lock_random(caller, true);
    if (!own) {
        srandom(seed);
        return;
    }
    own->has_seeded_table |= array_of(own) == (char *)own->table;
    unlock_seeded(own, srandom_r(seed, &own->random));
}

static char *hook_initstate(const struct module *caller, unsigned seed, char *state, size_t size) {
    struct generators *own = lock_random(caller, true);
    char *previous = array_of(own);
    return own && unlock_seeded(own, initstate_r(seed, state, size, &own->random)) ? previous
                                                                                   : NULL;
}

static char *hook_setstate(const struct module *caller, char *state) {
    struct generators *own = lock_random(caller, true);
    char *previous = array_of(own);
    return own && unlock_seeded(own, setstate_r(state, &own->random)) ? previous : NULL;
}

/* The context's rand48 generator, or NULL if the call is to use the host's. */
static struct drand48_data *rand48_of(const struct module *caller, bool seeds) {
    struct context *context = caller->context;
    struct generators *own =
        seeds || runs_executable(context) ? generators_of(context) : *place_of(context);
    if (own && !own->has_rand48 && (seeds || runs_executable(context)))
        own->has_rand48 = true;
    return own && own->has_rand48 ? &own->rand48 : NULL;
}

static void hook_srand48(const struct module *caller, long seed) {
    struct drand48_data *own = rand48_of(caller, true);
    if (own)
        srand48_r(seed, own);
    else
        srand48(seed);
}

/* Copies the host's rand48 generator, which libc has no call to read. One step from state 0 gives
 * the addend, and one from state 1 the multiplier plus the addend. seed48 gives the state but
 * overwrites all three, so lcong48 puts them back. */
static void copy_hosts_rand48(struct drand48_data *own) {
    unsigned short from_zero[3] = {0};
    unsigned short from_one[3] = {1};
    unsigned short parameters[7];
    uint64_t addend = 0;
    uint64_t multiplier = 0;
    nrand48(from_zero);
    nrand48(from_one);
    memcpy(&addend, from_zero, sizeof from_zero);
    memcpy(&multiplier, from_one, sizeof from_one);
    multiplier -= addend;
    memcpy(parameters, seed48(from_zero), sizeof from_zero);
    memcpy(parameters + 3, &multiplier, sizeof from_one);
    parameters[6] = (unsigned short)addend;
    lcong48(parameters);
    lcong48_r(parameters, own);
}

/* seed48 gives the state before the call, which is the host's if the context has never seeded. */
static unsigned short *hook_seed48(const struct module *caller, unsigned short seed[3]) {
    bool draws_from_host = !rand48_of(caller, false);
    struct drand48_data *own = rand48_of(caller, true);
    if (own && draws_from_host)
        copy_hosts_rand48(own);
    return own && seed48_r(seed, own) == 0 ? own->__old_x : seed48(seed);
}

static void hook_lcong48(const struct module *caller, unsigned short parameters[7]) {
    struct drand48_data *own = rand48_of(caller, true);
    if (own)
        lcong48_r(parameters, own);
    else
        lcong48(parameters);
}

/* Each kind of number has a call for the generator's state, and one for the caller's. */
#define RAND48_HOOKS(type, inner, outer)                                                           \
    static type hook_##inner(const struct module *caller) {                                        \
        struct drand48_data *own = rand48_of(caller, false);                                       \
        type value = 0;                                                                            \
        return own && inner##_r(own, &value) == 0 ? value : inner();                               \
    }                                                                                              \
    static type hook_##outer(const struct module *caller, unsigned short state[3]) {               \
        struct drand48_data *own = rand48_of(caller, false);                                       \
        type value = 0;                                                                            \
        return own && outer##_r(state, own, &value) == 0 ? value : outer(state);                   \
    }

RAND48_HOOKS(double, drand48, erand48)
RAND48_HOOKS(long, lrand48, nrand48)
RAND48_HOOKS(long, mrand48, jrand48)
#define GENERATOR(symbol, handler)                                                                 \
    WITH_CALLER(symbol, handler, .flags = HOOK_LEAVES_NOTHING | HOOK_YIELDS_TO_PRELOAD)
void random_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        GENERATOR("rand", hook_random),
        GENERATOR("random", hook_random),
        GENERATOR("srand", hook_srandom),
        GENERATOR("srandom", hook_srandom),
        WITH_CALLER("initstate", hook_initstate, .flags = HOOK_YIELDS_TO_PRELOAD),
        WITH_CALLER("setstate", hook_setstate, .flags = HOOK_YIELDS_TO_PRELOAD),
        GENERATOR("srand48", hook_srand48),
        GENERATOR("seed48", hook_seed48),
        GENERATOR("lcong48", hook_lcong48),
        GENERATOR("drand48", hook_drand48),
        GENERATOR("erand48", hook_erand48),
        GENERATOR("lrand48", hook_lrand48),
        GENERATOR("nrand48", hook_nrand48),
        GENERATOR("mrand48", hook_mrand48),
        GENERATOR("jrand48", hook_jrand48),
    };
    hooks_add(table, rows, COUNT(rows));
}
