#!/bin/sh
# seeds.sh BUILD FOLDER PYTHON: traces for the fuzzer to start from. Most of these programs fail,
# which is what makes their traces worth it.
set -u
build=$1 seeds=$2 python=$3

traced() {
    folder=$1
    shift
    env LD_PRELOAD="$build/libcuwhy.so" LD_LIBRARY_PATH="$build/sim" PATH="$build/scenarios:$PATH" \
        CUWHY_DIR="$folder" CUWHY_RETRY=1 CUWHY_MAX_TRACE=64KiB "$@" </dev/null >/dev/null 2>&1
}

# The target splits its input into traces again.
join() {
    cat "$seeds/$1"/*.cuwhy >"$seeds/$1.cuwhy" && rm -r "${seeds:?}/$1"
}

for scenario in own_pool request_too_large device_assert workspace back_off "conv_fails forward" \
    "leak handles" "pytorch_like cache" "rescued allocation" "churn 3000 4"; do
    # shellcheck disable=SC2086
    traced "$seeds" $scenario
done

# Python's lines, and long enough for a few samples.
traced "$seeds" "$python" -c '
import ctypes, time
cudart = ctypes.CDLL("libcudart.so.13")
def allocate(size):
    cudart.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(size))
for step in range(4):
    allocate(1 << 30 + step)
    time.sleep(0.11)
raise SystemExit(1)'

# Pools, with a pause for the watcher's sample: one that is fragmented, and a packaged model's.
pools=$(dirname "$0")/../scenarios/pools
for way in fragmentation trainer; do
    traced "$seeds" LD_LIBRARY_PATH="$build/sim:$build/scenarios/pools/2" \
        PYTHONPATH="$pools:$pools/site-packages" "$python" -B -c "
import time, train
kept = train.healthy()
time.sleep(0.6)
train.$way()"
done

# Enough small stream-ordered blocks for them to be only counted.
traced "$seeds" sh -c 'echo ordered 6000 1 | calls'

traced "$seeds" CUWHY_HANG=80ms CUWHY_HANG_EXIT=1 late_fault spin

rank=0
for scenario in creates own_pool request_too_large; do
    traced "$seeds/job" CUWHY_RUN_ID=job TORCHELASTIC_RUN_ID=job WORLD_SIZE=4 RANK=$rank \
        LOCAL_RANK=$rank $scenario
    rank=$((rank + 1))
done
join job

traced "$seeds/pair" CUWHY_RUN_ID=good creates
traced "$seeds/pair" CUWHY_RUN_ID=bad CUSIM_GRAPHICS=4242:7020 CUSIM_DRIVER_VERSION=13020 creates
join pair
