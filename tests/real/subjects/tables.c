/* Real work for SQLite: it fills a table in a temporary database. */
#include "../../api/probe.h"

#include <sqlite3.h>
#include <stddef.h>

static const char script[] =
    "create table if not exists t(n);"
    "with recursive up(n) as (select 1 union all select n + 1 from up where n < 2000)"
    "insert into t select n * n % 4099 from up";

/* The database stays open, so each call finds the rows of the earlier ones. */
EXPORT(work) {
    static sqlite3 *database;
    if ((!database && sqlite3_open("", &database)) ||
        sqlite3_exec(database, script, NULL, NULL, NULL))
        return 0;
    return sqlite3_total_changes(database);
}
