#!/usr/bin/env bats
# [commands], [environment] and [properties]
# shellcheck disable=SC2016 # ${NAME} is for berth

load common

setup() {
    enter_sandbox
    mkdir 'my shop'
    cd 'my shop' || return
    module echo.so 'int main(int c, char **v) { for (int i = 0; i < c; i++) printf("[%s]", v[i]); return 0; }'
}

@test "a command runs by its name, or after its folder, with the user's arguments appended" {
    ini '[commands]' 'web = echo --port 5000'
    equal "$(berth run web)" '[echo][--port][5000]'
    equal "$(berth run . web)" '[echo][--port][5000]'
    cd ..
    equal "$(berth run './my shop' web --port 80)" '[echo][--port][5000][--port][80]'
}

@test "quotes group words, and no shell is involved" {
    ini '[commands]' "odd = echo \"a b\" 'c \"d\"' e\"f g\"h \"\" * \$(id) \`id\` 'a|b' \">x\" \\n ; remark"
    equal "$(berth run odd)" '[echo][a b][c "d"][ef gh][][*][$(id)][`id`][a|b][>x][\n]'
}

@test "what a variable expands to stays one word" {
    ini '[app]' 'version = 1 beta' '[properties]' 'who = a "b" c' '[environment]' 'SET = x y' \
        '[commands]' 'show = echo ${APP_DIR}/www ${APP_NAME} ${APP_VERSION} ${who} ${SET} ${OUTER} ${EMPTY}'
    equal "$(OUTER='${who} ; *' EMPTY='' berth run show)" \
        "[echo][$PWD/www][my shop][1 beta][a \"b\" c][x y][\${who} ; *][]"
    contains "$(OUTER=1 EMPTY=2 berth run -D 'who=you too' show)" '[you too]'
}

@test "an unset variable matters only to the command that uses it" {
    ini '[commands]' 'good = echo' 'bad = echo ${NO_SUCH_VARIABLE}'
    run -0 berth run good
    run -125 berth run bad
    contains "$output" 'berth.ini:3' NO_SUCH_VARIABLE
}

@test "a program's path in the ini file is relative to that file" {
    mkdir bin
    mv echo.so bin
    ini '[app]' 'program = bin/echo.so' '[commands]' 'go = ./bin/echo.so 1'
    cd ..
    equal "$(berth run 'my shop/')" '[bin/echo.so]'
    equal "$(berth run 'my shop/' go)" '[./bin/echo.so][1]'
}

@test "a command may have the name of its program" {
    ini '[commands]' 'echo = echo fixed'
    equal "$(berth run echo more)" '[echo][fixed][more]'
}

@test "an unknown name lists the commands" {
    ini '[commands]' 'web = echo' 'migrate = echo'
    run -127 berth run wbe
    contains "$output" 'commands are: web, migrate'
    run -127 berth run . wbe
    contains "$output" "no command 'wbe'" 'commands are: web, migrate'
}

@test "[environment] applies to the run, and BERTH_VERSION is set" {
    module env.so 'int main(void) { printf("%s|%s|%s|%s", getenv("TZ"), getenv("lower"), getenv("PATH"), getenv("BERTH_VERSION")); }'
    ini '[environment]' 'TZ = UTC' 'lower = case' 'PATH = /first:${PATH}'
    equal "$(TZ=CET berth run env)" "UTC|case|/first:$PATH|$(berth --version | cut -d' ' -f2)"
}

@test "an app folder named without a slash gets a hint" {
    ini '[app]' 'program = echo'
    cd ..
    run -126 berth run 'my shop'
    contains "$output" 'write my shop/'
}

@test "[environment] lasts as long as any run, and the host gets its own back" {
    module app.so 'int meet(int); int main(int c, char **v) { return meet(atoi(v[1])); }'
    host_program overlap services/overlap.c -rdynamic
    ini '[environment]' 'LAYERED = ${LAYERED}+run'
    equal "$(LAYERED=host ./overlap)" 'host+run host+run host+run host '
}

@test "a command with a shell's operator is refused when it is run, and nothing is lost" {
    touch old main.c
    for line in 'rm -f old && cp main.c out' 'rm -f old&&cp main.c out' 'rm old || cp main.c out' \
        'rm -f old; cp main.c out' 'rm -f old;cp main.c out' 'rm old | cat main.c' 'rm old > main.c' \
        'rm old 2>&1 main.c' 'rm old < main.c' 'rm old & cat main.c' '"rm -f old && cp main.c out"'; do
        ini '[commands]' 'good = echo' "clean = $line"
        run -0 berth run good
        run -125 berth run clean
        contains "$output" 'berth.ini:3' 'no shell runs it' "sh -c"
    done
    [[ -e old && -e main.c ]]
    ini '[commands]' "both = sh -c 'echo a && echo b | cat'" \
        'plain = echo -DLIST=a;b ?a=1&b=2 "&&" ${NO_SUCH_VARIABLE:-a|b} vacuum;'
    equal "$(berth run both)" $'a\nb'
    equal "$(berth run plain)" '[echo][-DLIST=a;b][?a=1&b=2][&&][a|b][vacuum;]'
}

@test "\$NAME at the start of a path is expanded in a command" {
    ini '[commands]' "show = echo \$WHERE/x '\$WHERE/x' \$ORIGIN/x \$NO_SUCH_VARIABLE/x"
    equal "$(WHERE='/a b' berth run show)" '[echo][/a b/x][$WHERE/x][$ORIGIN/x][$NO_SUCH_VARIABLE/x]'
}

@test "[environment] extends a variable and expands a path as a shell would" {
    for line in 'LIST=/first:$LIST' 'LIST=$LIST:/last' 'LIST="$WHERE/bin:$LIST:$WHERE/lib"' \
        'LIST=${NO_SUCH_VARIABLE:-$WHERE}' "LIST='\$LIST and \$WHERE/x'"; do
        ini '[environment]' "${line/:-\$WHERE/:-\${WHERE\}}"
        equal "$(LIST=/a:/b WHERE=/w berth run printenv LIST 2>&1)" \
            "$(LIST=/a:/b WHERE=/w sh -c "$line; printenv LIST")"
    done
    ini '[environment]' 'A = /first:$A' 'B = $B:/last' 'C = $ORIGIN/../lib' 'D = pa$word $5'
    equal "$(berth run printenv A B C D 2>&1)" $'/first\n/last\n$ORIGIN/../lib\npa$word $5'
    ini '[environment]' 'GREETING = hello $WHO'
    WHO=you run -0 berth run printenv GREETING
    contains "$output" 'berth.ini:2: $WHO stays as it is' 'hello $WHO'
}
