#!/usr/bin/env bats
# A pack of one file: its format, its cache, and what it does when either is bad.
# shellcheck disable=SC2016,SC2154 # an inner shell expands these; pack.bash sets $report

load pack

# big: ./out, which takes a while to unpack.
big() {
    shop
    head -c 60M /dev/urandom >shop/data
    pack out shop/
}

entries() {
    find "$PACKS" -mindepth 1 -maxdepth 1 | wc -l
}

# made ENTRY...: ./made, with a good hash.
made() {
    "$FIXTURES/pack_format" "$LARGEST_PAGE" out made "$@"
}

@test "format 1 runs, is listed and is unpacked" {
    pack out true
    made 0:folder:data: 1:file:text:words 0:link:link:data/text \
        $'0:executable:run:#!/bin/sh\ncat "${0%/*}/link"'
    equal "$(./made)" words
    contains "$(berth pack --list made)" '5  data/text' 'link -> data/text'
    berth pack --unpack -o dist made
    equal "$(dist/made)" words
}

# berth 1.1.0 has made it, from the app that `shop` gives with the file data, stripped.
@test "a pack of release 1.1.0 is listed, unpacks whole, and runs beside a new one" {
    only_on_x86_64 'that release had no other processor'
    xz -dc "$FIXTURES/shop-1.1.0.xz" >old
    chmod +x old
    shop
    pack new shop/
    equal "$(./old a), $(./new b), $(./old c)" '1 2 a, 1 2 b, 1 2 c'
    contains "$(berth pack --list old)" '6  app/data' app/lib/libg.so
    berth pack --unpack -o dist old
    diff -r dist/shop.files "$XDG_CACHE_HOME"/berth/packs/*/
    equal "$(dist/shop)" '1 2'
}

@test "no entry is written outside its folder" {
    pack out true
    mkdir outside
    for entries in '0:file:../escaped:x' '0:folder:..: 1:file:escaped:x' "0:file:$PWD/outside/escaped:x" \
        "0:link:a:$PWD/outside 1:file:escaped:x" "0:link:a:$PWD/outside 0:folder:a: 1:file:escaped:x" \
        "0:link:a:$PWD/outside/escaped 0:file:a:x" '1:file:escaped:x'; do
        read -ra list <<<"$entries"
        made "${list[@]}"
        run -126 ./made
        contains "$output" 'the pack is damaged'
        run -126 berth pack --unpack -o dist made
    done
    equal "$(find "$BATS_TEST_TMPDIR" -name escaped -o -name dist)$(entries)" 0
}

@test "a pack that is cut short or damaged anywhere says so" {
    pack out sqlite3
    size=$(stat -c %s out)
    note=$(grep -abo berthpak out | awk -F: '$1 % 4096 == 0 && !found++ { print $1 }')
    for length in "$note" $((note + 70)) $((size / 2)) $((size - 1)); do
        install <(head -c "$length" out) short
        run -126 ./short
        contains "$output" 'cut short'
        run -126 berth pack --list short
    done
    for at in "$note" $((note + 8)) $((note + 30)) $((note + 60)) $((note + LARGEST_PAGE)) $((size / 2)) $((size - 1)); do
        cp out bad
        printf '\xa5' | dd of=bad bs=1 seek="$at" conv=notrunc status=none
        run -126 ./bad
        contains "$output" damaged
        run -126 berth pack --list bad
        equal "${#lines[@]}" 1
    done
    equal "$(entries)" 0
    run -126 berth pack --list /bin/true
    contains "$output" 'no pack'
}

@test "it unpacks once, however many start at once and whatever it is called" {
    big
    cp out copy
    for i in {1..12}; do
        ./out "$i" >"result$i" &
        starts+=($!)
    done
    wait "${starts[@]}"
    for i in {1..12}; do
        equal "$(<"result$i")" "1 2 $i"
    done
    before=$(stat -c '%i %z' "$PACKS"/*/app/data)
    equal "$(./copy) $(entries) $(stat -c '%i %z' "$PACKS"/*/app/data)" "1 2 1 $before"
}

# bats test_tags=kernel
@test "a first run that is killed halfway harms no later one" {
    big
    run -137 strace -o /dev/null -e inject=write:signal=KILL:when=100 ./out
    equal "$(find "$PACKS" -name data -size -59M | wc -l)" 1
    equal "$(./out) $(entries)" '1 2 1'
    cmp shop/data "$PACKS"/*/app/data
}

@test "with no usable cache it takes a private temporary folder" {
    shop
    pack out shop/
    mkdir -m 777 "$TMPDIR/berth-unpacked-$EUID"
    equal "$(env -u HOME -u XDG_CACHE_HOME ./out 2>&1) $(XDG_CACHE_HOME=/dev/null ./out 2>&1)" '1 2 1 2'
    equal "$(cd "$TMPDIR" && stat -c '%n %a' ./*/*/.. | sed 's,/[0-9a-f]*/\.\.,,')" "./berth-unpacked-$EUID-1 700"
}

@test "nothing that another user could have written is run" {
    shop
    pack out shop/
    ./out
    entry=$(echo "$PACKS"/*)
    printf '#!/bin/sh\necho planted\n' >"$entry/app/bin/shop"
    equal "$(./out)" planted
    for folder in "$entry" "$PACKS" "$XDG_CACHE_HOME/berth" "$XDG_CACHE_HOME"; do
        chmod o+w "$folder"
        equal "$(./out)" '1 2'
        chmod o-w "$folder"
        if ((EUID == 0)); then
            chown 65534 "$folder"
            equal "$(./out)" '1 2'
            chown 0 "$folder"
        fi
    done
    mkdir -m 777 open
    mv "$XDG_CACHE_HOME" open/cache
    ln -s "$PWD/open/cache" "$XDG_CACHE_HOME"
    equal "$(./out)" '1 2'
    chmod 755 open
    equal "$(./out)" planted
}

# bats test_tags=kernel
@test "a full or noexec cache is named" {
    needs_mounts
    pack out sqlite3
    for case in 'size=64k|No space left on device' 'noexec|mounted noexec'; do
        mount="mount -t tmpfs -o mode=700,${case%|*} none"
        run -0 after "$mount '$XDG_CACHE_HOME'" ./out :memory: 'select 42'
        contains "$output" "cannot unpack into $PACKS/: " "${case#*|}" 42
        run -126 after "$mount '$XDG_CACHE_HOME'; $mount '$TMPDIR'" ./out :memory: 'select 42'
        contains "${lines[1]}" "cannot unpack into $TMPDIR" "${case#*|}"
    done
    rm -r "${TMPDIR:?}"/*
    run -126 bash -c 'ulimit -f 20; ./out'
    contains "$output" 'File too large'
}

@test "old entries are pruned, but not one that is in use or has been started lately" {
    for name in sleep true false env; do
        pack "$name" "$name"
    done
    ./sleep 60 3>&- &
    sleeper=$!
    eventually grep -qx sleep "/proc/$sleeper/comm"
    eventually grep -q libc "/proc/$sleeper/maps"
    ./true
    run -1 ./false
    touch -d '40 days ago' "$PACKS"/*/.berth-inventory
    ./true
    ./env >/dev/null
    kill_running "$sleeper"
    equal "$(find "$PACKS" -path '*/app/bin/*' -printf '%f\n' | sort | xargs)" 'env sleep true'
}

@test "it runs without /proc" {
    needs_mounts
    pack out --with-libc sqlite3
    equal "$(after 'mount -t tmpfs none /proc' ./out :memory: 'select 42')" 42
}

@test "without /proc, a stub that is started through links and .. finds its files" {
    needs_mounts
    pack out --with-libc sqlite3
    berth pack --unpack -o folder/ out >/dev/null
    mkdir -p far/away
    ln -s ../../folder/sqlite3.files/app/bin far/away/bin
    ln -s away/./bin/../bin/sqlite3 far/db
    equal "$(after 'mount -t tmpfs none /proc' far/away/../db :memory: 'select 42')" 42
}

teller() {
    module tool.so 'int main(void) { return puts(getenv("BERTH_PACK")) < 0; }'
    pack "$1" tool.so
}

@test "a pack knows its real path, however it is spelled and however long it is" {
    mkdir -p a/b/..c
    teller a/b/..c/out
    ln -s a/b near
    ln -s "$PWD/near/..c/out" absolute
    ln -s ../../absolute a/b/.back
    for name in ./a//b/./..c/out near/../b/..c/out near/.back "/../$PWD/absolute" "../work/a/../absolute"; do
        equal "$("$name")" "$PWD/a/b/..c/out"
    done
    equal "$(cd / && "${OLDPWD#/}/absolute")" "$PWD/a/b/..c/out"
    out=$PWD/a/b/..c/out
    for _ in {1..8}; do
        folder=$(printf 'a/%.0s' {1..200})
        mkdir -p "$folder"
        cd "$folder"
        cp "$out" .
        equal "$(./out) $("$PWD/out")" "$PWD/out $PWD/out"
    done
}

# bats test_tags=kernel
@test "a pack finds its file when it is started as a script's interpreter, or by a descriptor" {
    teller out
    printf '#!%s/out\n%600s\n' "$PWD" '' >script
    chmod +x script
    equal "$(./script)" "$PWD/out"
    program by_descriptor '#include <fcntl.h>
        int main(int argc, char **argv) {
            int file = open("out", O_RDONLY | (argc > 1 ? O_CLOEXEC : 0));
            return unlink("out") || fexecve(file, argv, environ); }'
    cp out kept
    equal "$(./by_descriptor)" "$PWD/out (deleted)"
    cp kept out
    equal "$(./by_descriptor closing)" "$PWD/out (deleted)"
}

# strace stops the stub at its first system call, while its name passes to another pack.
# bats test_tags=kernel
@test "a program keeps its own libraries when another version takes its folder's name as it starts" {
    for version in 1 2; do
        library "source$version/libf.so" "$version"
        program "source$version/tool" "int f(void); int main(void) { printf(\"$version %d\", f()); }" \
            -L"source$version" -lf
        pack "v$version/" -L "source$version" "source$version/tool"
    done
    ln -s v1 current
    for name in current v1; do
        rm -f calls
        strace -f -o calls -e inject=getcwd:signal=STOP:when=1 "$name/tool.files/app/tool" >result &
        eventually grep -qs 'stopped by SIGSTOP' calls
        mv -T "$name" "old-$name"
        ln -s v2 "$name"
        read -r stopped _ <calls
        kill -CONT "$stopped"
        wait $!
        equal "$(<result)" '1 1'
    done
}

@test "the stub has no relocations, since nothing would apply them" {
    contains "$(readelf -r "$BUILD/lib/berth/stub")" 'no relocations'
}

# notes: an app that adds its arguments to files in its own folder, and shows its data.
notes() {
    mkdir -p notes/data
    printf '[app]\nname = notes\nprogram = notes.sh\n' >notes/berth.ini
    printf '%s\n' '#!/bin/sh' 'cd "${0%/*}" && eval "$1"' >notes/notes.sh
    chmod +x notes/notes.sh
    echo 'as it was packed' | tee notes/data/{kept,changed,rewritten} >/dev/null
}

WRITE_NOTES='echo precious >data/new; echo more >>data/changed; echo "as it was PACKED" >data/rewritten'

@test "pruning removes only what berth has written, and the entry is whole again at its next start" {
    notes
    pack out notes/
    pack other true
    ./out "$WRITE_NOTES"
    entry=$(echo "$PACKS"/*)
    mkdir "$PACKS/${entry##*/}-backup"
    find "$PACKS" -exec touch -h -d '31 days ago' {} +
    ./other
    equal "$(find "$entry" -type f -printf '%P\n' | sort | xargs)" 'app/data/changed app/data/new app/data/rewritten'
    [[ -d $entry-backup ]]
    equal "$(./out 'cat data/*' | xargs)" 'as it was packed more as it was packed precious as it was PACKED'
}

@test "pruning follows no link that has taken a folder's place" {
    notes
    pack out notes/
    pack other true
    ./out "mv data '$PWD/moved' && ln -s '$PWD/moved' data"
    find "$PACKS" -exec touch -h -d '31 days ago' {} +
    ./other
    equal "$(echo moved/*)" 'moved/changed moved/kept moved/rewritten'
}

@test "a folder that the app has written into is not replaced" {
    notes
    for change in 'echo precious >data/new' 'echo more >>data/changed' 'echo "as it was PACKED" >data/rewritten' \
        'ln -s kept data/new' 'mkdir data/new'; do
        rm -rf dist before
        pack dist/ notes/
        pack out notes/
        dist/notes "$change"
        cp -a dist before
        run -125 berth pack -o dist/ notes/
        contains "$output" 'dist/notes.files/app/data/' 'would be lost'
        run -125 berth pack --unpack -o dist/ out
        diff -r before dist
    done
    rm -r dist/notes.files/app/data
    run -0 berth pack -o dist/ notes/
    equal "$(echo dist*) $(dist/notes 'cat data/kept')" 'dist as it was packed'
}

@test "a folder of format 1 is kept aside when it is replaced, since it has no inventory" {
    pack out true
    made 0:file:data:words $'0:executable:run:#!/bin/sh\necho old'
    berth pack --unpack -o dist made
    run -0 berth pack -o dist/ true
    contains "$output" 'the earlier pack is now dist.old-'
    equal "$(cat dist.old-*/made.files/data)" words
    berth pack --unpack -o dist made
    touch -d tomorrow dist/made.files/data
    run -125 berth pack -o dist/ true
}

# bats test_tags=kernel
@test "a file that is missing or cut short is mended from the pack, and one that the app has shortened is not" {
    shop
    echo 'a long setting' >shop/setting
    mkdir -p shop/spool/empty
    pack out shop/
    ./out
    entry=$(echo "$PACKS"/*)
    cp -a "$entry" whole
    for damage in 'truncate -s 5000 app/lib/libf.so' 'truncate -s 0 app/bin/helper' 'rm app/lib/libg.so' \
        'rm -r app' 'rm -r lib' 'rmdir app/spool/empty' 'rm -r app/spool' \
        'rm .berth-inventory app/setting' 'truncate -s 100 .berth-inventory'; do
        (cd "$entry" && $damage)
        equal "$(./out) $(entries)" '1 2 1'
        diff -r --no-dereference whole "$entry"
    done
    echo short >"$entry/app/setting"
    equal "$(./out) $(<"$entry/app/setting")" '1 2 short'
    strace -o calls -e trace=mkdirat ./out
    lacks "$(<calls)" .part
}

@test "a lost folder is mended even if the app had made all its files its own" {
    shop
    mkdir shop/data
    echo 'a long state' >shop/data/state
    pack out shop/
    ./out
    entry=$(echo "$PACKS"/*)
    echo short >"$entry/app/data/state"
    ./out
    rm -r "$entry/app/data"
    touch -d '25 hours ago' "$entry/.berth-inventory"
    ./out
    equal "$(<"$entry/app/data/state")" 'a long state'
}

@test "a large pack's code is checked at each start, and all the rest once a day" {
    shop
    mkdir shop/a
    touch shop/a/{1..200}
    pack out shop/
    ./out
    rm "$PACKS"/*/app/a/99
    ./out
    equal "$(find "$PACKS" -name 99 | wc -l)" 0
    touch -d '25 hours ago' "$PACKS"/*/.berth-inventory
    ./out
    equal "$(find "$PACKS" -name 99 | wc -l)" 1
    rm "$PACKS"/*/app/lib/libg.so
    equal "$(./out)" '1 2'
}

# bats test_tags=kernel
@test "an entry is on disk before it gets its name" {
    pack out true
    strace -o calls -e trace=syncfs,renameat,execve ./out
    equal "$(grep -o '^[a-z]*' calls | xargs)" 'execve syncfs renameat execve'
}

@test "a pack finds its own libraries wherever it or its cache lies" {
    shop
    pack out shop/
    pack dist/ shop/
    deep=$PWD/$(printf 'a-folder-with-a-long-name/%.0s' {1..12})
    mkdir -p "$deep"
    mv dist "$deep"
    equal "$("$deep/dist/shop") $(XDG_CACHE_HOME=$deep ./out)" '1 2 1 2'
}

@test "a pack for the other processor says so" {
    pack out sqlite3
    [[ $PROCESSOR == x86_64 ]] && other='\xb7' || other='\x3e'
    printf %b "$other" | dd of=out bs=1 seek=18 conv=notrunc status=none
    run -126 berth pack --list out
    contains "$output" "the pack is for another processor, and this one is ${PROCESSOR/_/-}"
    run -126 berth run ./out
    contains "$output" 'built for' "this host is ${PROCESSOR/_/-}"
}
