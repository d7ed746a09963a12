#!/usr/bin/env bats
# The host that the guide shows, and the LADSPA sample.

load common

PLUGINS=/usr/lib/ladspa

# samples NUMBER...: raw audio.
samples() {
    perl -e 'print pack "s<*", @ARGV' -- "$@"
}

numbers() {
    od -An -v -td2 | xargs
}

# bats test_tags=kernel
@test "the guide's host builds and prints what the guide shows" {
    example docs/embedding.md "/* solver.c" >solver.c
    example docs/embedding.md "/* host.c" >host.c
    example docs/embedding.md '$ cc' >session
    export CPATH=$BUILD/include LIBRARY_PATH=$BUILD/lib LD_LIBRARY_PATH=$BUILD/lib
    run -0 bash -eo pipefail -c "$(sed -n 's/^\$ //p' session)"
    equal "$output" "$(grep -v '^\$ ' session)"
    contains "$output" 'north is gone'
}

@test "ladspa amplifies both channels and clips" {
    equal "$(samples 100 -200 20000 -20000 | "$BUILD/samples/ladspa" $PLUGINS/amp.so amp_mono 2 | numbers)" \
        '200 -400 32767 -32768'
}

@test "ladspa delays each channel by itself, across blocks" {
    { samples 1000 0 0 -2000 && head -c 100000 /dev/zero; } >in.raw
    "$BUILD/samples/ladspa" $PLUGINS/delay.so delay_5s 0.5 1 <in.raw >out.raw
    equal "$(wc -c <out.raw)" 100008
    equal "$(od -An -v -td2 -w4 out.raw | awk '$1 || $2 { print NR - 1, $1, $2 }' | xargs)" \
        '22050 1000 0 22051 0 -2000'
}

@test "ladspa names what is wrong" {
    run -1 "$BUILD/samples/ladspa" $PLUGINS/amp.so absent
    contains "$output" 'has no plugin absent'
    run -1 "$BUILD/samples/ladspa" $PLUGINS/amp.so amp_stereo 1
    contains "$output" 'not a mono effect'
    run -1 "$BUILD/samples/ladspa" $PLUGINS/amp.so amp_mono
    contains "$output" 'needs a number for "Gain"'
    run -1 "$BUILD/samples/ladspa" $PLUGINS/amp.so amp_mono loud
    contains "$output" 'needs a number for "Gain"'
    run -1 "$BUILD/samples/ladspa" $PLUGINS/amp.so amp_mono 1 2
    contains "$output" 'no control for 2'
    module quits.so 'void *ladspa_descriptor(void) { exit(4); }'
    run -1 "$BUILD/samples/ladspa" ./quits.so any
    contains "$output" 'called exit(4)'
}
