#compdef cuwhy

local context state state_descr line
typeset -A opt_args
local help='(- *)'--help'[show the usage, with examples]' json='--json[print JSON, for programs]'
local debug='--debug-dir=[also look here for binaries and their debug files]:folder:_files -/'
local traces='trace or folder:_files -g "*.cuwhy(-.)"'

_arguments "$help" '(- *)--version[show the release]' '1:command:((
    run\:"run a program, and explain its failed CUDA calls"
    report\:"summarize the traces of a run"
    top\:"show running jobs, live"
    export\:"write a run for Perfetto, a flame graph or Prometheus"
    check\:"try CUDA, cuBLAS and cuDNN on this machine"
    diff\:"show what changed between a good run and a bad one"
    explain\:"read the log of a run that had no shim"))' '*::argument:->rest' && return
[[ $state == rest ]] || return

case $words[1] in
run)
    _arguments -S "$help" \
        '--dir=[the folder for traces]:folder:_files -/' \
        '--log=[where explanations go]:where:_alternative "words\:word\:(stderr none)" "files\:file\:_files"' \
        '--max-trace=[the most that one trace may take]:size:' \
        '--keep=[the traces to keep]:which:(all failed)' \
        '--pools=-[look inside the pools of frameworks]::switch:(0 1)' \
        '--marks=[how closely to follow the GPU]:which:(none some all)' \
        '--hang=[how long GPU work may stand still unreported]:time:' \
        '--hang-exit[end a hung job once it is reported]' \
        '--retry[when memory is refused, free caches and try again]' \
        '--headroom=[what the pool of TensorFlow or XLA must leave free]:size:(auto)' \
        '--wait=[how long to wait for the memory of another process]:time:' \
        '--gpu-memory=[pretend that each GPU is this small]:size:' \
        '--spill=[how much may be served from host memory]:size:' \
        '(-)1:command:_command_names -e' '*::argument:_normal'
    ;;
report)
    _arguments -S "$help" "$json" "$debug" \
        '--all[every process, incident, place and stack frame]' \
        '--html=[write one page for a browser]:file:_files' "*:$traces"
    ;;
top)
    _arguments -S "$help" '--once[print plain text and exit]' "*:$traces"
    ;;
export)
    _arguments -S "$help" "$debug" \
        '(-f --format)'{-f+,--format=}'[what to write]:format:(perfetto folded prometheus)' \
        '(-o --output)'{-o+,--output=}'[where to write]:file:_files' \
        '--at=[the moment of the folded stacks]:moment:(peak failure end)' \
        '--device=[a GPU, or host for pinned memory]:device:(host)' "*:$traces"
    ;;
check)
    _arguments "$help" "$json" '--timeout=[for each try of a GPU]:time:'
    ;;
diff)
    _arguments -S "$help" "$json" '--batch=[the batch sizes of both runs]:sizes:' \
        "1:good $traces" "2:bad $traces"
    ;;
explain)
    _arguments -S "$help" "$json" '*:log:_files'
    ;;
esac
