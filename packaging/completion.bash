# Completion of cuwhy for bash. With the bash-completion package, it also completes the command
# that `cuwhy run` is given.
# shellcheck shell=bash

_cuwhy_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

# Fails for an option that takes no value. With no offer, bash falls back on file names.
_cuwhy_value() {
    case $1 in
    --keep) _cuwhy_offer -W 'all failed' ;;
    --marks) _cuwhy_offer -W 'none some all' ;;
    --log) _cuwhy_offer -W 'stderr none' -f && compopt -o filenames 2>/dev/null ;;
    --dir | --debug-dir) _cuwhy_offer -d && compopt -o filenames 2>/dev/null ;;
    --headroom) _cuwhy_offer -W auto ;;
    --format | -f) _cuwhy_offer -W 'perfetto folded prometheus' ;;
    --at) _cuwhy_offer -W 'peak failure end' ;;
    --device) _cuwhy_offer -W host ;;
    --max-trace | --gpu-memory | --hang | --wait | --spill | --timeout) compopt +o default 2>/dev/null ;;
    --html | --output | -o) ;;
    *) return 1 ;;
    esac
    return 0
}

# Sets start to the place of the command to run, and fails if the cursor is before that.
_cuwhy_find_command() {
    for ((start = 2; start <= COMP_CWORD; start++)); do
        case ${COMP_WORDS[start]} in
        --) ((++start <= COMP_CWORD)); return ;;
        --pools | --retry | --help | -h | -*=*) ;;
        =) ((start++)) ;;
        -*) [[ ${COMP_WORDS[start + 1]-} == = ]] || ((start++)) ;;
        *) return 0 ;;
        esac
    done
    return 1
}

_cuwhy() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} options start
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _cuwhy_offer -W 'run report top export check diff explain --help --version'
        return
    fi
    if [[ ${COMP_WORDS[1]} == run ]] && _cuwhy_find_command; then
        if declare -F _command_offset >/dev/null; then
            _command_offset "$start"
        elif ((start == COMP_CWORD)); then
            _cuwhy_offer -c
        fi
        return
    fi
    # bash makes three words of --option=value.
    [[ $current != = ]] || current=
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    _cuwhy_value "$previous" && return
    case ${COMP_WORDS[1]} in
    run) options='--dir --log --max-trace --keep --pools --marks --gpu-memory --hang --hang-exit --retry --headroom --wait --spill' ;;
    report) options='--json --all --html --debug-dir' ;;
    top) options='--once' ;;
    export) options='--format --output --at --device --debug-dir' ;;
    check) options='--json --timeout' ;;
    diff) options='--json --batch' ;;
    explain) options='--json' ;;
    esac
    [[ $current != -* ]] || _cuwhy_offer -W "${options-} --help"
}

complete -o default -F _cuwhy cuwhy
