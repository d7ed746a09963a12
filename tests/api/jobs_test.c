/* Random jobs in real interpreters give, after any history of jobs, crashes and restores, what they
 * give in a fresh context. Each job changes state that the others report. */
#include "../fixtures/jobs/job.h"
#include "contained.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    KINDS = 6,
    JOBS = 18,
    STEPS = 250
};

/* '#' stands for a random number. */
/* NOLINTBEGIN(bugprone-suspicious-missing-comma): some jobs take two lines */
static const struct interpreter {
    const char *module;
    const char *start;
    const char *jobs[KINDS];
    const char *crash; /* in its own code, if it has a way */
} interpreters[] = {
    {"jobs/python.so",
     "import numpy, os, random, sys\nrandom.seed(1); rows = list(range(50000))\n"
     "m = numpy.arange(90000.).reshape(300, 300) % 5; f = open('/etc/passwd', 'rb', 0); a = (m @ "
     "m).sum()",
     {"del rows[::# % 9 + 2]; rows += [str(i) for i in range(#)]; a = len(rows), random.random()",
      "m[# % 300] += #; a = (m @ m).sum(), len(rows)",
      "a = 'decimal' in sys.modules; import decimal, sqlite3; a = a, decimal.Decimal(#).sqrt()",
      "a = os.environ.get('JOB'), f.read(# % 50); os.environ['JOB'] = '#'; f.close()",
      "big = bytearray(# * 999); a = m.sum(), len(big); del m, rows",
      "import threading, time; threading.Thread(target=time.sleep, args=[99]).start()\n"
      "a = sum(t.name.startswith('T') for t in threading.enumerate()), random.randrange(#)"},
     "rows.clear(); import ctypes; ctypes.string_at(8)"},
    {"jobs/lua.so",
     "math.randomseed(1); t = {} for i = 1, 50000 do t[i] = 'v' .. i end f = "
     "io.open('/etc/passwd') return 0",
     {"for i = 1, # do table.remove(t) end return rawlen(t) .. math.random(9999)",
      "t[#] = string.rep('x', # * 99) return table.concat(t):len()",
      "local n = rawlen(t) t = nil collectgarbage() return n",
      "local s = f:read(# % 50) f:close() return s",
      "local was = string.upper('a') string.upper = function() return '#' end return was",
      "local was = os.setlocale() os.setlocale('C.UTF-8') return was .. t[#]"}},
    {"jobs/sqlite.so",
     "create table t(k integer primary key, v); with recursive n(i) as (select 1 union all select "
     "i + 1 from n where i < 50000) insert into t select i, hex(i * i) from n",
     {"delete from t where k % (# % 9 + 2) = 0; select count(*) from t",
      "update t set v = zeroblob(#) where k < 99; select sum(length(v)) from t",
      "create index i on t(v); select max(v) from t where k < #",
      "begin; insert into t(v) values (#); select last_insert_rowid() + total_changes()",
      "create table u as select * from t limit #; drop table t; select count(*) from u",
      "delete from t where k > #; vacuum; pragma page_count"}},
};

/* NOLINTEND(bugprone-suspicious-missing-comma) */

struct task {
    berth_context *context;
    struct job job;
    berth_status status;
    int failed;
};

static void *do_task(void *argument) {
    struct task *task = argument;
    task->status = try_call(task->context, "do_job", &task->job, &task->failed);
    return NULL;
}

static struct task run(berth_context *context, const char *code, bool on_a_new_thread) {
    struct task task = {context, {code}};
    pthread_t thread;
    if (on_a_new_thread)
        assert_false(pthread_create(&thread, NULL, do_task, &task) || pthread_join(thread, NULL));
    else
        do_task(&task);
    return task;
}

static struct job answer(berth_context *context, const char *code, bool on_a_new_thread) {
    struct task task = run(context, code, on_a_new_thread);
    if (task.status || task.failed)
        fail_msg("%s: status %d, %s %s", code, task.status, task.job.answer, berth_error());
    return task.job;
}

static berth_context *started(const struct interpreter *interpreter) {
    berth_context *context = contained_with(fixture("contained/faulty.so"), 0);
    assert_ok(berth_context_load_with(context, fixture(interpreter->module), BERTH_LOAD_GLOBAL));
    answer(context, interpreter->start, false);
    return context;
}

static void fill_in(char *code, const char *pattern, unsigned *seed) {
    for (; *pattern; pattern++)
        code += *pattern == '#' ? sprintf(code, "%d", rand_r(seed) % 40000 + 1)
                                : sprintf(code, "%c", *pattern);
}

static void end_badly(berth_context *context, const struct interpreter *interpreter, int way) {
    if (way == 0)
        assert_status(try_call(context, "smashes_and_aborts", NULL, NULL), BERTH_CRASHED);
    if (way == 1 && interpreter->crash)
        assert_status(run(context, interpreter->crash, false).status, BERTH_CRASHED);
}

static void compare_with_fresh(void **state) {
    const struct interpreter *interpreter = *state;
    char codes[JOBS][300];
    struct job expected[JOBS];
    unsigned seed = 1;
    const int jobs = KINDS * repeats(JOBS / KINDS);
    for (int i = 0; i < jobs; i++) {
        berth_context *fresh = started(interpreter);
        fill_in(codes[i], interpreter->jobs[i % KINDS], &seed);
        expected[i] = answer(fresh, codes[i], false);
        unload_and_close(fresh);
    }
    berth_context *context = started(interpreter);
    assert_ok(berth_context_checkpoint(context));
    for (int step = 0; step < repeats(STEPS); step++) {
        int job = rand_r(&seed) % jobs;
        struct job actual = answer(context, codes[job], rand_r(&seed) % 3 == 0);
        assert_string_equal(actual.answer, expected[job].answer);
        end_badly(context, interpreter, job % KINDS == 4 ? 0 : rand_r(&seed) % 8);
        assert_ok(berth_context_restore(context));
        assert_ok(step % 100 == 99 ? berth_context_checkpoint(context) : BERTH_OK);
    }
    unload_and_close(context);
}

#define INTERPRETER(name, index)                                                                   \
    { name, compare_with_fresh, begin_probing, close_runtime, (void *)&interpreters[index] }

int main(void) {
    const struct CMUnitTest tests[] = {INTERPRETER("CPython with numpy", 0), INTERPRETER("Lua", 1),
                                       INTERPRETER("SQLite", 2)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
