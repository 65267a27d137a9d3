# Programs that check the simulation itself. sim.mk includes this.

SIM_CHECKS := $(patsubst tests/sim/%.c,$(SIM)/%,$(wildcard tests/sim/checks/*.c))

$(SIM_CHECKS): $(SIM)/%: tests/sim/%.c $(SIM_HEADERS) $(wildcard tests/scenarios/*.h) \
    | $(addprefix $(SIM)/,$(SIM_LIBRARIES))
	@mkdir -p $(@D)
	$(SIM_COMPILE) -Itests/sim/include -o $@ $< -L$(SIM) -Wl,-rpath-link,$(SIM),--as-needed \
	    -l:libcuda.so.1 -l:libnvidia-ml.so.1 -l:libnccl.so.2

test-programs: $(SIM_CHECKS)
