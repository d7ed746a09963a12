#!/usr/bin/env bats
# Completion, by pressing Tab in a real bash and a real zsh on a terminal.
# shellcheck disable=SC2016 # the lines are for those shells

load ../cli/common

setup() {
    enter_sandbox
    export HOME=$BATS_TEST_TMPDIR/home TERM=dumb SHELL=/bin/sh
    mkdir -p "$HOME/bin" "$HOME/functions"
    cp "$ROOT/host/packaging/completion/berth.zsh" "$HOME/functions/_berth"
    echo 'fpath=(~/functions $fpath); autoload compinit; compinit -u; bindkey -e' >"$HOME/.zshrc"
    cp "$ROOT/host/packaging/completion/berth.bash" "$HOME/.bashrc"

    # This berth answers the completion's questions, and records the lines that are entered.
    cat >"$HOME/bin/berth" <<'END'
#!/bin/sh
[ "$2" = --no-loaders ] && exec "$REAL" "$@"
printf '<%s>' "$@" >>~/entered
echo >>~/entered
END
    chmod +x "$HOME/bin/berth"
    export REAL=$BUILD/bin/berth PATH=$HOME/bin:$PATH

    printf '[commands]\nweb = a\nmigrate = b\n[properties]\ncolour = red\n' >berth.ini
    mkdir "my app" plugins
    printf '[commands]\ninner = a\n' >"my app/berth.ini"
    printf '[app]\nname = ${who}\n[commands]\nother = a\n' >second.ini
    touch plug.txt
}

# completes LINE WORDS...: in both shells, each LINE and a Tab enters those words.
completes() {
    local keys='' expected='' shell
    while (($#)); do
        keys+="berth $1"$'\t\n' expected+=$2$'\n'
        shift 2
    done
    for shell in 'bash -i' 'zsh -d -i'; do
        : >"$HOME/entered"
        timeout 300 script -qec "$shell" /dev/null <<<"${keys}exit 0" >"$HOME/screen"
        # zsh takes a folder's slash away again at the end of a line.
        equal "$shell: $(sed 's|/>|>|' "$HOME/entered")" "$shell: ${expected%$'\n'}"
    done
}

@test "subcommands, and the options that each one takes" {
    completes ex '<explain>' --v '<--version>' 'run --ch' '<run><--check-unload>' \
        'explain --j' '<explain><--json>' 'run --j' '<run><--j>' 'shell --w' '<shell><--w>' \
        'run web --ch' '<run><web><--ch>' 'run -- --ch' '<run><--><--ch>'
}

@test "both know every option that --help lists" {
    options=$(for command in run explain config shell pack; do "$REAL" $command --help; done |
        grep -oE -- '--[a-z][a-z-]+' | sort -u)
    contains "$options" --config
    for option in $options; do
        grep -qw -- "$option" "$ROOT/host/packaging/completion/berth.bash"
        grep -qw -- "$option" "$ROOT/host/packaging/completion/berth.zsh"
    done
}

@test "the app's commands, where one can stand" {
    completes 'run w' '<run><web>' 'explain --trace -L plugins mi' '<explain><--trace><-L><plugins><migrate>' \
        'run -D a=b -- w' '<run><-D><a=b><--><web>' 'run . w' '<run><.><web>' \
        'run col' '<run><col>' 'run web mi' '<run><web><mi>' 'shell w' '<shell><w>' \
        'run -e w' '<run><-e><w>'
}

@test "the commands of the folder or the file that the line names" {
    cp -r "my app" "$HOME/app"
    completes 'run "./my app" i' '<run><./my app><inner>' 'run my\ app/ i' '<run><my app><inner>' \
        'run my\ app/ w' '<run><my app><w>' 'run ~/app i' "<run><$HOME/app><inner>" \
        'run -D who=me -c second.ini o' '<run><-D><who=me><-c><second.ini><other>' \
        'run -Dwho=me --config=second.ini o' '<run><-Dwho=me><--config=second.ini><other>' \
        'run -c second.ini o' '<run><-c><second.ini><o>'
}

@test "files and folders" {
    completes 'run -c sec' '<run><-c><second.ini>' 'run --config=sec' '<run><--config=second.ini>' \
        'run -L plu' '<run><-L><plugins>' 'run ./plug.' '<run><./plug.txt>' \
        'run web sec' '<run><web><second.ini>' 'config ./my' '<config><./my app>'
}

@test "a command's name stays text, and so does the line" {
    printf '[commands]\n' >berth.ini
    printf '%s = x\n' 'a$(id>ran)' 'k`id>ran`' 'c*' 'd;id>ran' 'e\n!!' 'f@host' 'gé' >>berth.ini
    completes 'run a' '<run><a$(id>ran)>' 'run k' '<run><k`id>ran`>' 'run c' '<run><c*>' \
        'run d' '<run><d;id>ran>' 'run e' '<run><e\n!!>' 'run f@h' '<run><f@host>' 'run g' '<run><gé>' \
        "run -c '\$(id>ran)' a" '<run><-c><$(id>ran)><a>'
    [[ ! -e ran ]]
}

@test "Tab runs none of the app's loaders" {
    printf '#include <stdio.h>\n__attribute__((constructor)) void f(void) { fopen("ran", "w"); }\n' >mark.c
    shared_object store.so "$ROOT/samples/store/store.c" mark.c
    printf '[loader store]\nmodule = store.so\nroot = .\n' >>berth.ini
    completes 'run w' '<run><web>'
    [[ ! -e ran ]]
    "$REAL" config
    [[ -e ran ]]
}
