#!/usr/bin/env bats
# make install, uninstall, dist and deb. Root drops to nobody, who may be unable to read the
# checkout or bats' folders, so all starts from a tarball in a folder of that user's.
# shellcheck disable=SC2016 # some commands are for another shell

load ../cli/common

user() {
    local drop=()
    ((EUID != 0)) || drop=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
    "${drop[@]}" env -i PATH=/usr/bin:/bin HOME="$HERE" LC_ALL=C.UTF-8 "$@"
}

new_folder() {
    mkdir "$1"
    ((EUID != 0)) || chown nobody "$1"
}

setup_file() {
    TOP=$(realpath "$(mktemp -d /tmp/berth-install.XXXXXX)")
    VERSION=$("$BUILD/bin/berth" --version)
    VERSION=${VERSION#berth }
    export TOP VERSION TREE=$TOP/source/berth-$VERSION TARBALL=$TOP/berth-$VERSION.tar.gz
    umask 022
    chmod 755 "$TOP"
    env -u MAKEFLAGS make -s -C "$ROOT" dist BUILD="$TOP"
    HERE=$TOP/source
    new_folder "$HERE"
    user tar -C "$HERE" -xf "$TARBALL"
    user make -s -j2 -C "$TREE" CFLAGS=-O0
}

teardown_file() {
    rm -rf "$TOP"
}

setup() {
    keep_every_status
    HERE=$TOP/$BATS_TEST_NUMBER
    OURS=$TREE/tests/fixtures/install
    umask 022
    new_folder "$HERE"
    cd "$HERE" || return
}

# Runs a command while the source tree is not where it was built.
without_sources() {
    mv "$TREE" "$TOP/hidden"
    local TREE=$TOP/hidden OURS=$TOP/hidden/tests/fixtures/install
    "$@"
}

teardown() {
    [[ ! -d $TOP/hidden ]] || mv "$TOP/hidden" "$TOP/source/berth-$VERSION"
}

install_with() {
    user make -s -C "$TREE" install "$@" >/dev/null
}

listing() {
    find "$1" ! -type d -printf '%P\n' | LC_ALL=C sort
}

# build_with LIBDIR COMMAND-LINE: as make would, it lets a shell read what pkg-config prints.
build_with() {
    user PKG_CONFIG_LIBDIR="$1/pkgconfig" TREE="$TREE" OURS="$OURS" bash -ec "eval \"cc $2\""
}

# An executable whose library only berth can find needs lib/berth/audit.so to be a process.
make_store() {
    user mkdir -p store/geo/1.0
    user cc -shared -fPIC "$OURS/geo.c" -o store/geo/1.0/libgeo.so
    user cc "$OURS/uses_geo.c" -Lstore/geo/1.0 -lgeo -o uses_geo
}

# host_works COMMAND...: it finds berth's headers and modules.
host_works() {
    run -0 user "$@" "$OURS/version.c"
    equal "$output" "berth $VERSION"
    run -0 user BERTH_PATH="$HERE/store/geo/1.0" "$@" "$HERE/uses_geo"
    equal "$output" "geo from the store"
}

# python_works COMMAND...: that Python has the package, whose libberth finds berth's headers.
python_works() {
    run -0 user "$@" -c 'import berth, sys
with berth.CDLL(sys.argv[1], contained=True) as library:
    library.main(0, None)
print(berth.__version__)' "$OURS/version.c"
    contains "$output" "berth $VERSION" "${VERSION}"
    equal "${#lines[@]}" 2
}

# cmake_works PREFIX
cmake_works() {
    user cmake -S "$TREE/samples/greeter" -B greeter -DCMAKE_PREFIX_PATH="$1" \
        -DCMAKE_CXX_FLAGS='-Wall -Wextra -Wshadow -Wconversion -Werror'
    user cmake --build greeter
    run -0 --separate-stderr user greeter/host greeter/libplugin.so
    equal "${output//$'\n'/|}" '1. Hello, Ada, or A for short|2. Hello, Grace, or G for short|crashed with signal 6|exited with 3|1. Hello, Edsger, or E for short'
}

# tree_works BERTH LIBDIR: runs a sample, and builds a loader and two hosts through pkg-config.
tree_works() {
    local berth=$1 libdir=$2
    run -0 user "$berth" run "$TREE/samples/hello/hello.c" you
    equal "$output" "Hello, you!"
    equal "$(user PKG_CONFIG_LIBDIR="$libdir/pkgconfig" pkg-config --modversion berth)" "$VERSION"

    user "$berth" pack -o packed "$TREE/samples/hello/hello.c" >/dev/null
    equal "$(user ./packed you)" "Hello, you!"
    package=$(find "$HERE" -path '*/berth/__init__.py')
    python_works PYTHONPATH="${package%/berth/*}" python3

    make_store
    build_with "$libdir" '-shared -fPIC $TREE/samples/store/store.c $(pkg-config --cflags berth) -o store.so'
    printf '[loader store]\nmodule = store.so\nroot = store\n[loader source]\ncompiler = tcc\n' >berth.ini
    run -0 user "$berth" run --process ./uses_geo
    equal "$output" "geo from the store"

    build_with "$libdir" '$OURS/host.c $(pkg-config --cflags --libs berth) -o host'
    host_works LD_LIBRARY_PATH="$(realpath --relative-to=. "$libdir")" ./host

    build_with "$libdir" '$TREE/samples/generate/generate.c $(pkg-config --cflags --libs berth) -o generate'
    user install -D berth.ini .config/berth/berth.ini
    sed -i 1,3d .config/berth/berth.ini
    run -0 user LD_LIBRARY_PATH="$libdir" ./generate
    contains "$output" "add up to 338350" "mapped after the unload: 0"
}

@test "the tarball has the sources under one folder, and nothing of this machine's" {
    run -0 tar --numeric-owner -tvf "$TARBALL"
    contains "$output" "berth-$VERSION/Makefile" "berth-$VERSION/.ci/run" "berth-$VERSION/tests/run"
    lacks "$output" "berth-$VERSION/build/"
    lacks "$output" "/.git/"
    run -1 grep -vE "^.rw.r-.r-. 0/0 .* berth-$VERSION/" <<<"$output"
}

@test "a tarball made from the tarball is the same, given SOURCE_DATE_EPOCH" {
    user make -s -C "$TREE" dist BUILD="$HERE/first" SOURCE_DATE_EPOCH=1
    user tar -xf first/*.tar.gz
    user make -s -C "berth-$VERSION" dist BUILD="$HERE/second" SOURCE_DATE_EPOCH=1
    cmp first/*.tar.gz second/*.tar.gz
}

@test "from the tarball: the installed tree works after a move, with the sources gone" {
    install_with PREFIX="$HERE/first"
    mv first "moved away"
    without_sources tree_works "$HERE/moved away/bin/berth" "$HERE/moved away/lib"
}

@test "from a clone: one make install builds and installs, also with -flto" {
    user tar -xf "$TARBALL"
    user git -C "berth-$VERSION" init -q
    user git -C "berth-$VERSION" add .
    user git -C "berth-$VERSION" -c user.name=test -c user.email=test@example.invalid commit -qm test
    user git clone -q "file://$HERE/berth-$VERSION" "a clone"
    user make -s -j2 -C "a clone" install PREFIX="$HERE/prefix" CFLAGS='-O0 -flto' >/dev/null
    equal "$(user git -C "a clone" status --porcelain)" ""
    rm -rf "a clone" "berth-$VERSION"
    without_sources tree_works "$HERE/prefix/bin/berth" "$HERE/prefix/lib"
}

@test "from the package: it is well formed, and works where it is unpacked" {
    user make -s -j2 -C "$TREE" deb BUILD="$HERE/out" CFLAGS=-O0 >/dev/null
    mv "out/berth_${VERSION}_amd64.deb" berth.deb
    rm -rf out
    run -0 dpkg-deb --field berth.deb
    contains "$output" "Package: berth" "Version: $VERSION" "libc6 (>= 2." "libinih1"
    run -0 dpkg-deb --contents berth.deb
    contains "$output" usr/share/man/man1/berth.1.gz usr/share/zsh/vendor-completions/_berth \
        usr/lib/python3/dist-packages/berth/__init__.py
    run -1 grep -vE '^(lrwxrwxrwx|.rw.r-.r-.) root/root .* \./(usr/.*)?$' <<<"$output"
    user dpkg-deb --raw-extract berth.deb root
    (cd root && md5sum --quiet --check DEBIAN/md5sums)
    cmake_works "$HERE/root/usr"
    without_sources tree_works "$HERE/root/usr/bin/berth" "$HERE/root/usr/lib/x86_64-linux-gnu"
}

@test "a wheel from the source archive, and a git URL, install into a virtual environment" {
    user cp -r "$TREE" checkout
    user bash -ec 'cd checkout; git init -q; git add .; git -c user.name=n -c user.email=e commit -qm all
        cd host/python; python3 -Bc "import build_backend; build_backend.build_sdist(\"$HOME\")"'
    user python3 -m venv one
    user cp -a one two
    pip=(user CFLAGS=-O0 one/bin/python -m pip -q --disable-pip-version-check)
    "${pip[@]}" wheel --no-index "berth-$VERSION.tar.gz"
    user two/bin/python -m pip -q --disable-pip-version-check install --no-index berth-*.whl
    "${pip[@]}" install --no-index "git+file://$HERE/checkout#subdirectory=host/python"
    rm -rf checkout
    python_works one/bin/python
    cp "$OURS/version.c" .
    without_sources python_works two/bin/python
    equal "$(user two/bin/berth run ./version.c | head -1)" "berth $VERSION"
    user two/bin/berth pack -o packed sqlite3
    equal "$(user ./packed :memory: 'select 1')" 1
    lacks "$(objdump -p two/lib/*/site-packages/berth/lib/libberth.so.1)" libinih
}

@test "the C++ sample builds with CMake against a prefix that has been moved" {
    install_with PREFIX="$HERE/first"
    user mv first "moved away"
    cmake_works "$HERE/moved away"
}

@test "the .NET loader is installed with its shim, and follows the tree" {
    if [[ ! -e $BUILD/tests/dotnet/hello.dll ]]; then
        [[ ${BERTH_REQUIRE_DOTNET:-} ]] || skip "no .NET SDK was found when berth was built"
    fi
    env -i PATH="$PATH" make -s -C "$ROOT" -o all install BUILD="$BUILD" DESTDIR="$HERE" PREFIX=/first
    mv first "moved away"
    cp "$BUILD"/tests/dotnet/hello.{dll,runtimeconfig.json} .
    run -0 "moved away/bin/berth" run ./hello.dll
    equal "$output" hello
    rm "moved away"/lib/berth/*.dll
    run -126 "moved away/bin/berth" run ./hello.dll
    contains "$output" "cannot read the loader's shim"
}

@test "DESTDIR gets exactly the promised files, readable by all, and none names it" {
    (umask 077 && install_with DESTDIR="$HERE/stage" PREFIX=/opt/berth)
    equal "$(listing stage | grep -vE '\.(md|py)$|/dotnet|/Berth')" "$(printf 'opt/berth/%s\n' bin/berth \
        include/berth{.h,.hpp,_app.h,_loader.h} lib/berth/{.installed,audit.so,recorder.so,services.so,stub} \
        lib/cmake/berth/berthConfig{,Version}.cmake \
        lib/libberth.{a,so,so.1,"so.$VERSION"} lib/pkgconfig/berth.pc lib/python/berth/{lib/libberth.so.1,py.typed} \
        share/bash-completion/completions/berth share/doc/berth/berth.ini \
        share/man/{man1/berth.1,man3/libberth.3,man5/berth.ini.5,man7/berth-{loaders,pack}.7} \
        share/zsh/site-functions/_berth)"
    equal "$(find stage ! -perm -444 -o -type d ! -perm -111 -o -xtype l)" ""
    run -1 grep -rF "$HERE" stage
    cmp "$ROOT/config/berth.ini" stage/opt/berth/share/doc/berth/berth.ini
}

@test "every folder can be chosen, with spaces and quotes in its name" {
    local top="$HERE/it's a \"tree\" #1"
    install_with PREFIX="$top" BINDIR="$top/my tools/x" LIBDIR="$top/my lib" INCLUDEDIR="$top/h's #2/x"
    mv "$top" moved
    without_sources tree_works "$HERE/moved/my tools/x/berth" "$HERE/moved/my lib"
}

@test "the build folder still works after an install with another LIBDIR" {
    install_with DESTDIR="$HERE/stage" LIBDIR=/usr/local/lib/x/y INCLUDEDIR=/usr/local/h
    make_store
    run -0 user "$TREE/build/bin/berth" run -L store/geo/1.0 --process ./uses_geo
    run -0 user "$TREE/build/bin/berth" run "$OURS/version.c"
}

@test "a static host builds through pkg-config and finds the installed tree, as a link to berth does" {
    install_with PREFIX="$HERE/prefix"
    make_store
    build_with "$HERE/prefix/lib" \
        '$OURS/host.c -Wl,-Bstatic $(pkg-config --static --cflags --libs berth) -Wl,-Bdynamic -o host'
    run -0 objdump -p host
    lacks "$output" libberth.so
    host_works ./host
    mv prefix moved
    ln -s moved/bin/berth berth
    run -0 user ./berth run -L store/geo/1.0 --process ./uses_geo
}

@test "modules beside the command are passed over if a stranger owns them" {
    ((EUID == 0)) || skip "only root can give a file away"
    install_with PREFIX="$HERE/first"
    mv first moved
    make_store
    run -0 user moved/bin/berth run -L store/geo/1.0 --process ./uses_geo
    chown 12345 moved/lib/berth/audit.so
    run -125 user moved/bin/berth run -L store/geo/1.0 --process ./uses_geo
    contains "$output" "audit.so is missing"
}

@test "uninstall takes away all that was installed, also after make clean, and nothing else" {
    user install -D /dev/null "$TREE/build/lib/berth/more/a b.dll"
    install_with DESTDIR="$HERE/a stage" PREFIX=/usr
    rm -r "$TREE/build/lib/berth/more"
    [[ -f "a stage/usr/lib/berth/more/a b.dll" ]]
    install_with DESTDIR="$HERE/a stage" PREFIX=/usr
    user touch "a stage/usr/lib/berth/mine.so" "a stage/usr/bin/other"
    for _ in 1 2; do
        user make -s -C "$TREE" uninstall BUILD="$HERE/none" DESTDIR="$HERE/a stage" PREFIX=/usr >/dev/null
        equal "$(listing "a stage")" $'usr/bin/other\nusr/lib/berth/mine.so'
    done
    [[ ! -e "a stage/usr/share/doc/berth" && ! -e none ]]
}

@test "a relative PREFIX is refused, and nothing is written" {
    run -2 install_with DESTDIR="$HERE/" PREFIX=\~/.local
    contains "$output" "PREFIX must be an absolute path, not '~/.local'"
    equal "$(ls -A)" ""
}

@test "install changes nothing in the build, or one object if the folders differ" {
    user make -s -C "$TREE" CFLAGS=-O0
    touch stamp
    install_with DESTDIR="$HERE/stage"
    equal "$(find "$TREE" -newer stamp)" ""
    install_with PREFIX="$HERE/prefix"
    equal "$(find "$TREE" -newer stamp -name '*.[cS].o' -printf %f)" installed.c.o
}

@test "after root has installed it, the user can still build and clean; ldconfig runs once" {
    ((EUID == 0)) || skip "it needs two users"
    user cp -a "$TREE" tree
    printf '#!/bin/sh\necho ran >>%s/calls\n' "$HERE" >ldconfig
    chmod +x ldconfig
    for place in PREFIX="$HERE/prefix" DESTDIR="$HERE/stage"; do
        env -i PATH=/usr/bin:/bin make -s -C tree install "$place" LDCONFIG="$HERE/ldconfig" >/dev/null
    done
    equal "$(<calls)" ran
    user make -s -C tree CFLAGS=-O0 PREFIX=/elsewhere
    user make -s -C tree clean
}

@test "CC, the flags and SYSCONFDIR reach the build and outlast it; the system's file is left alone" {
    user mkdir -p "my etc/berth"
    printf '[properties]\nfrom = system\n' | user tee "my etc/berth/berth.ini" "before.ini" >/dev/null
    user make -s -j2 -C "$TREE" core BUILD="$HERE/out" CC=clang CFLAGS='-O0 -fstack-protector-all' \
        CPPFLAGS=-Dtext_format=renamed_format LDFLAGS="-Wl,-rpath,'\$\$ORIGIN/mark'" \
        SYSCONFDIR="$HERE/my etc"
    install_with BUILD="$HERE/out" PREFIX="$HERE/prefix"
    for file in prefix/bin/berth prefix/lib/libberth.so; do
        run -0 readelf -W -d -s -p .comment "$file"
        contains "$output" clang __stack_chk_fail renamed_format '$ORIGIN/mark'
    done
    run -0 user prefix/bin/berth config
    contains "$output" "from = system" "my etc/berth/berth.ini:2"
    cmp before.ini "my etc/berth/berth.ini"
}

@test "the installed docs link only to each other" {
    user make -s -C "$TREE" install PREFIX="$HERE/prefix" LDCONFIG=
    cd prefix/share/doc/berth
    run -0 grep -ohP '\]\(\K[^)#]+' ./*.md
    for link in "${lines[@]}"; do
        [[ $link == https://* || -f $link ]]
    done
    grep -q 'samples/store/store.c in the source tree' loaders.md
}

@test "a build prints a short line a step, and its commands under V=1" {
    user cp -r "$TREE" tree
    run -0 user make -C tree --no-print-directory BUILD=fresh fresh/obj/config/words.c.o
    equal "$output" "  CC obj/config/words.c.o"
    run -0 user make -C tree BUILD=fresh V=1 fresh/obj/config/paths.c.o
    contains "$output" "-c config/paths.c"
}
