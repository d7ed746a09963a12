# bash completion for berth. It needs nothing from the bash-completion package.

# _berth_offer NAME...: those that begin with the word, quoted, since they come from an app's file.
_berth_offer() {
    local name
    for name in "$@"; do
        [[ $name == "$word"* ]] || continue
        printf -v name %q "${name:kept}"
        COMPREPLY+=("$name")
    done
}

# _berth_commands ARGUMENT...: the commands that `berth config ARGUMENT...` shows.
_berth_commands() {
    local line section=
    while IFS= read -r line; do
        if [[ $line == '['* ]]; then
            section=$line
        elif [[ $section == '[commands]' && $line ]]; then
            _berth_offer "${line%% *}"
        fi
    done < <("${words[0]}" config --no-loaders "$@" 2>/dev/null)
}

_berth_options() {
    _berth_offer --config --lib --entry --property --trace --help --version
    case ${words[1]} in
    run) _berth_offer --check-unload --context --contain --memory-limit --watch --process ;;
    explain) _berth_offer --check-unload --context --contain --memory-limit --process --json ;;
    config) _berth_offer --json --no-loaders ;;
    pack)
        _berth_offer --output --with-libc --include --exclude --record --list --unpack --json \
            --context --contain --memory-limit --process
        ;;
    esac
}

# Splits the line before the cursor into `words` and `word`, minding quotes but expanding only ~/.
# COMP_WORDS would not do: it keeps the quotes, and also breaks at '=' and ':'.
_berth_split() {
    local line=${COMP_LINE:0:COMP_POINT} c i begun=
    for ((i = 0; i < ${#line}; i++)); do
        c=${line:i:1}
        if [[ $c == \\ && $quote != \' ]]; then
            ((++i))
            word+=${line:i:1}
        elif [[ $c == "$quote" ]]; then
            quote=
        elif [[ ! $quote && $c == [\'\"] ]]; then
            quote=$c
        elif [[ ! $quote && $c == [[:space:]] ]]; then
            [[ ! $begun ]] || words+=("$word")
            word='' begun=
            continue
        elif [[ ! $begun && ${line:i:2} == \~/ ]]; then
            word=$HOME
        else
            word+=$c
        fi
        begun=yes
    done
}

# Sorts the words after the subcommand into `settings` (options with values), `operands`, and the
# option that is `waiting` for its value.
_berth_parse() {
    local each
    for each in "${words[@]:2}"; do
        if [[ $waiting ]]; then
            [[ $waiting =~ ^(-o|--output|--include|--exclude)$ ]] || settings+=("$waiting" "$each")
            waiting=
        elif [[ $ended || $each != -?* ]]; then
            operands+=("$each")
            ended=yes
        else
            case $each in
            --) ended=yes ;;
            -[cLeDo] | --config | --lib | --entry | --property | --memory-limit | --output | --include | --exclude)
                waiting=$each
                ;;
            --output=* | --include=* | --exclude=*) ;;
            -[cLeD]* | --*=*) settings+=("$each") ;;
            esac
        fi
    done
}

_berth_operand() {
    local target=${operands[0]-}
    [[ ${words[1]} != shell ]] || return 0
    if [[ $quote || ${words[1]} == config ]]; then
        : # inside quotes, a name that is quoted again would be another name
    elif ((${#operands[@]} == 0)); then
        _berth_commands "${settings[@]}"
    elif ((${#operands[@]} == 1)) && [[ -d $target && ($target == */* || $target == . || $target == ..) ]]; then
        _berth_commands "${settings[@]}" -- "$target"
    fi
    compopt -o default
}

_berth() {
    local words=() word='' quote='' settings=() operands=() waiting='' ended='' kept=0
    COMPREPLY=()
    _berth_split
    # bash replaces only $2, which begins at the word's last '@' if it has one.
    [[ $word != *"$2" ]] || kept=$((${#word} - ${#2}))
    if ((${#words[@]} == 1)); then
        _berth_offer run explain config shell pack --help --version
        return
    fi
    _berth_parse
    [[ $ended || $waiting || $word != --*=* ]] || waiting=${word%%=*}
    case $waiting in
    -c | --config | -o | --output | --include | --exclude) compopt -o default ;;
    -L | --lib) compopt -o dirnames ;;
    ?*) ;;
    *) if [[ ! $ended && $word == -* ]]; then _berth_options; else _berth_operand; fi ;;
    esac
}

complete -F _berth berth
