/* Rows for berth pack. */
#include "bench.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static void shell(const char *script) {
    spawn(WORDS("sh", "-ec", script));
}

/* sqlite3 with a library, a command and that many megabytes of data. */
static void make_app(unsigned megabytes) {
    shell(format("mkdir -p app/bin app/lib; cp /usr/bin/sqlite3 app/bin; "
                 "cp $(ldd app/bin/sqlite3 | awk '/libsqlite3/ { print $3 }') app/lib; "
                 "head -c %uM /dev/zero >app/data",
                 megabytes));
    write_file("app/berth.ini", "[search]\npath = lib\n[commands]\nquery = bin/sqlite3 :memory:\n");
}

static bool compare_warm(const char **pack, const char **run) {
    sync();
    return compare((struct goal){1.15, 1},
                   (struct side[]){{"the pack", spawn, pack}, {"berth run", spawn, run}, {0}});
}

bool row_pack_warm(void) {
    spawn(WORDS(berth_command(), "pack", "--with-libc", "-o", "packed", "sqlite3"));
    return compare_warm(WORDS("./packed", ":memory:", "select 1"),
                        WORDS(berth_command(), "run", "sqlite3", ":memory:", "select 1"));
}

bool row_pack_warm_app(void) {
    make_app(500);
    spawn(WORDS(berth_command(), "pack", "-o", "packed", "app/"));
    return compare_warm(WORDS("./packed", "query", "select 1"),
                        WORDS(berth_command(), "run", "app/", "query", "select 1"));
}

bool row_pack_warm_tiny(void) {
    spawn(WORDS(berth_command(), "pack", "-o", "packed", subject_path("hello.so")));
    return compare_warm(WORDS("./packed"), WORDS(berth_command(), "run", subject_path("hello.so")));
}

bool row_pack_paths(void) {
    spawn(WORDS(berth_command(), "pack", "--record", "-o", "packed", "perl", "-MPOSIX", "-e", "1"));
    sync();
#define WITH_MODULES "-MPOSIX", "-MList::Util", "-MData::Dumper", "-MFile::Temp", "-e", "1"
    return compare((struct goal){1.25, 1.05},
                   (struct side[]){{"the pack", spawn, WORDS("./packed", WITH_MODULES)},
                                   {"native", spawn, WORDS("/usr/bin/perl", WITH_MODULES)},
                                   {0}});
}

static void remove_copies(const void *unused) {
    (void)unused;
    shell("rm -rf berth/unpacked copy");
}

static void copy_to_disk(const void *unused) {
    (void)unused;
    spawn(WORDS("cp", "-r", "content", "copy"));
    int copy = open("copy", O_RDONLY | O_CLOEXEC);
    if (syncfs(copy) != 0 || close(copy) != 0)
        abort();
}

bool row_pack_first(void) {
    make_app(50);
    spawn(WORDS(berth_command(), "pack", "--with-libc", "-o", "packed", "app/"));
    spawn(WORDS(berth_command(), "pack", "--unpack", "-o", "content", "packed"));
    sync();
    return compare((struct goal){2, 1},
                   (struct side[]){{"the pack", spawn, WORDS("./packed", "query", "select 1"),
                                    remove_copies, 1},
                                   {"cp -r and sync", copy_to_disk, NULL, remove_copies, 1},
                                   {0}});
}

bool row_pack_memory(void) {
    struct rusage usage;
    make_app(500);
    shell("mkdir app/parts; head -c 524M /dev/zero | split -a 4 -b 16K - app/parts/");
    spawn(WORDS(berth_command(), "pack", "-o", "packed", "app/"));
    require(getrusage(RUSAGE_CHILDREN, &usage) == 0, "getrusage");
    double megabytes = (double)usage.ru_maxrss / 1024;
    printf("  %-26s %7.2f MB at most", "berth", megabytes);
    return judge((struct goal){64}, megabytes);
}
