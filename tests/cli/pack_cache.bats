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
    "$FIXTURES/pack_format" out made "$@"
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
    for at in "$note" $((note + 8)) $((note + 30)) $((note + 60)) $((note + 4096)) $((size / 2)) $((size - 1)); do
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
    mkdir -m 777 "$TMPDIR/berth-packs-$EUID"
    equal "$(env -u HOME -u XDG_CACHE_HOME ./out 2>&1) $(XDG_CACHE_HOME=/dev/null ./out 2>&1)" '1 2 1 2'
    equal "$(cd "$TMPDIR" && stat -c '%n %a' ./*/*/.. | sed 's,/[0-9a-f]*/\.\.,,')" "./berth-packs-$EUID-1 700"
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
    touch -d '40 days ago' "$PACKS"/*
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

@test "the stub has no relocations, since nothing would apply them" {
    contains "$(readelf -r "$BUILD/lib/berth/stub")" 'no relocations'
}
