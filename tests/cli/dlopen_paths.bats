#!/usr/bin/env bats
# Which library a path means to dlopen, while files, folders and descriptors change. Each test
# compares contexts with a native start.

load common
load peers

setup() {
    enter_sandbox
    for number in 1 2 3; do
        build "v$number.so" <<<"int value(void) { return $number; }"
    done
}

# prints EXPECTED STATEMENTS: they run in a new folder. `put` gives a library of the folder above
# a name there, and `show` opens a path and prints that library's value.
prints() {
    build app <<END
#include <fcntl.h>
#include <sys/stat.h>
static void put(const char *from, const char *to) { unlink(to); if (link(from, to)) abort(); }
static void show(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    printf("%d\n", library ? ((int (*)(void))dlsym(library, "value"))() : 0);
}
int main(void) { if (chdir(mkdtemp((char[]){"XXXXXX"}))) abort(); $2 }
END
    like_native "$1" ./app
    run -0 berth run --contain ./app
    equal "${output//$'\n'/|}" "$1"
}

@test "a replaced library is the old one by its old spelling, and the new one by another" {
    prints '1|1|2|3|3' 'put("../v1.so", "a.so"); show("./a.so");
        put("../v2.so", "a.so"); show("./a.so"); show("././a.so");
        put("../v3.so", "a.so"); show(".//a.so"); show("../v3.so");'
}

@test "a relative path still names its library after a change of folder" {
    prints '1|1|0' 'put("../v1.so", "a.so"); show("./a.so");
        if (!chdir("/")) show("./a.so"), show("././a.so");'
}

@test "a dependency answers to the path at which it was found" {
    build top.so -l:v1.so <<<''
    cp v1.so kept.so
    prints '1|1' "show(\"../top.so\"); unlink(\"$PWD/v1.so\"); show(\"$PWD/v1.so\");
        put(\"../kept.so\", \"../v1.so\");"
}

@test "\$ORIGIN is the opener's folder, whatever the current one is" {
    # shellcheck disable=SC2016 # the dynamic linker expands it
    prints 2 'show("$ORIGIN/v2.so");'
}

@test "a library's relative dependency is found from the current folder" {
    cc -shared -fPIC -xc - -o near.so <<<'int value(void) { return 4; }'
    build top.so ./near.so <<<''
    mv near.so away.so
    prints 4 'put("../away.so", "near.so"); show("../top.so");'
}

@test "so is a relative folder of a run path or of LD_LIBRARY_PATH" {
    build top.so -l:v1.so -Wl,-rpath,near <<<''
    mv v1.so away.so
    prints 1 'mkdir("near", 0700); put("../away.so", "near/v1.so"); show("../top.so");'
    LD_LIBRARY_PATH=. prints 3 'put("../v3.so", "plugin.so"); show("plugin.so");'
}

# bats test_tags=kernel
@test "a deleted folder has no libraries, whatever the first folder has" {
    prints 0 'char here[4096]; if (rmdir(getcwd(here, sizeof here))) abort(); show("./v1.so");'
}

# bats test_tags=kernel
@test "dlerror is about the file in the current folder" {
    echo 'This file is long enough to have a header, but it is no library at all.' >junk
    prints '0|./v1.so: invalid ELF header' 'put("../junk", "v1.so"); show("./v1.so"); puts(dlerror());'
}

@test "a source file is one library under every spelling" {
    echo 'int value(void) { static int calls; return ++calls; }' >counter.c
    cat >app.c <<'END'
#include <dlfcn.h>
static int call(const char *path) { return ((int (*)(void))dlsym(dlopen(path, RTLD_NOW), "value"))(); }
int main(void) { return call("./counter.c"), call("././counter.c"); }
END
    run -2 berth run app.c
}

@test "a path under /proc/self means the program's own folder and descriptors" {
    prints '1|2|3' 'put("../v1.so", "a.so"); show("/proc/self/cwd/a.so");
        dup2(open("../v2.so", O_RDONLY), 0); show("/proc/self/fd/0");
        dup2(open("../v3.so", O_RDONLY), 0); show("/proc/self/fd/./0");'
}
