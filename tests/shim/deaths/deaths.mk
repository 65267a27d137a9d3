# The programs of tests/shim/test_signals.py.

DEATHS := $(BUILD)/scenarios/deaths

$(DEATHS)/crashes: tests/shim/deaths/crashes.c tests/shim/harmless/work.h $(scenarios.needs)
	@mkdir -p $(@D)
	$(SCENARIO_COMPILE) -O0 -Wno-deprecated-declarations -rdynamic -o $@ $< $(scenarios.flags) \
	    -pthread -l:libcuda.so.1 -ldl

$(DEATHS)/terminates: tests/shim/deaths/terminates.cc $(scenarios.needs)
	@mkdir -p $(@D)
	$(CXX) -g -o $@ $< $(scenarios.flags) -pthread -l:libcuda.so.1

scenarios: $(DEATHS)/crashes $(DEATHS)/terminates

.PHONY: test-signals-long
test-long: test-signals-long
test-signals-long: all scenarios
	BUILD=$(BUILD) LONG_TESTS=1 $(PYTHON) -m pytest -q -rs tests/shim/test_signals.py $(PYTEST_FLAGS)
