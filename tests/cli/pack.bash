# What the suites of berth pack share.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and bats sets those

load common

setup() {
    enter_sandbox
    mkdir "$BATS_TEST_TMPDIR/tmp"
    export TMPDIR=$BATS_TEST_TMPDIR/tmp
    PACKS=$XDG_CACHE_HOME/berth/unpacked
    UNSHARE=(unshare --mount)
    ((EUID == 0)) || UNSHARE+=(--map-root-user)
}

needs_mounts() {
    "${UNSHARE[@]}" mount -t tmpfs none "$TMPDIR" || skip "this user cannot have a mount namespace"
}

# after SHELL-TEXT COMMAND...: runs both in a new mount namespace.
after() {
    "${UNSHARE[@]}" bash -ec "$1"$'\nexec "$@"' bash "${@:2}"
}

# in_empty_root PACK COMMAND...: that root has /proc, /dev, /tmp and the pack, and no environment.
in_empty_root() {
    local root
    root=$(mktemp -d)
    mkdir "$root"/{proc,dev,tmp}
    cp -a "$1" "$root"
    after "mount --rbind /proc '$root/proc'; mount --rbind /dev '$root/dev'" \
        env -i "$(command -v chroot || echo /usr/sbin/chroot)" "$root" "${@:2}"
}

# program OUTPUT CODE [FLAG...]
program() {
    mkdir -p "$(dirname "$1")"
    {
        printf '#include <%s.h>\n' berth_app dlfcn iconv libgen locale pwd signal stdio stdlib string unistd
        printf '%s\n' "$2"
    } | cc -D_GNU_SOURCE -I"$BUILD/include" -xc - -xnone -o "$1" "${@:3}"
}

# library FILE VALUE: its f() gives that.
library() {
    module "$1" "int f(void) { return $2; }" -Wl,-soname,"${1##*/}"
}

# tool OUTPUT FLAG...: prints what f() gives, and its arguments.
tool() {
    program "$1" 'int f(void);
        int main(int argc, char **argv) {
            printf("%d", f());
            for (int i = 1; i < argc; i++) printf(" %s", argv[i]); }' "${@:2}"
}

# opener OUTPUT: prints what f() gives in each library that its arguments name.
opener() {
    program "$1" 'int main(int argc, char **argv) {
        for (int i = 1; i < argc; i++) {
            void *library = dlopen(argv[i], RTLD_NOW);
            if (!library) return puts(dlerror()), 1;
            printf("%d ", ((int (*)(void))dlsym(library, "f"))()); } }'
}

# shop [LINE...]: an app whose program prints 1, and then becomes its sibling, which prints 2.
shop() {
    library shop/lib/libf.so 1
    library shop/lib/libg.so 2
    program shop/bin/shop 'int f(void);
        int main(int argc, char **argv) {
            char own[4096] = "", *sibling;
            printf("%d ", f()), fflush(stdout);
            if (readlink("/proc/self/exe", own, sizeof own) > 0 && asprintf(&sibling, "%s/helper", dirname(own)) > 0)
                execve(sibling, argv, (char *[]){NULL});
            return 1; }' -Lshop/lib -lf
    tool shop/bin/helper -Lshop/lib -lg
    printf '%s\n' '[app]' 'program = bin/shop' '[search]' 'path = lib' "$@" >shop/berth.ini
}

# pack OUT ARG...: its report is in $report.
pack() {
    report=$(berth pack -o "$@")
}
