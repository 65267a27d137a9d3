# The shim's cost, as ratios to a run without it. BENCH names some of the benchmarks.

define bench_rules
$(BUILD)/$1/calls: tests/bench/calls.c $($1.needs)
	@mkdir -p $$(@D)
	$$(SCENARIO_COMPILE) $($1.flags) -o $$@ $$< $($1.runtime) $($1.libraries) $($1.driver) -pthread
endef

$(eval $(call bench_rules,scenarios))
$(eval $(call bench_rules,gpu))
scenarios: $(BUILD)/scenarios/calls

$(BUILD)/libempty.so:
	@mkdir -p $(@D)
	$(CC) -shared -o $@ -x c /dev/null

$(BUILD)/gpu/libswitch.so: tests/bench/switch.c $(LIB)
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -fno-lto -shared -o $@ $^

.PHONY: bench bench-gpu
bench: all scenarios $(BUILD)/libempty.so
	BUILD=$(BUILD) PYTHONPATH=tests:tests/support $(PYTHON) tests/bench/cost.py $(BENCH)

bench-gpu: all $(BUILD)/gpu/calls $(BUILD)/gpu/libswitch.so $(BUILD)/libempty.so
	BUILD=$(BUILD) PYTHONPATH=tests:tests/support $(PYTHON) tests/bench/cost.py --gpu $(BENCH)

# The speed of `cuwhy explain`. It needs GNU time.
.PHONY: bench-explain
bench-explain: $(BUILD)/cuwhy
	BUILD=$(BUILD) PYTHONPATH=tests:tests/support $(PYTHON) tests/bench/explain.py
