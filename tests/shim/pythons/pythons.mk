# Python stacks. `make test` tries the Python that runs it, and `make test-pythons` conda-forge's,
# or those whose paths PYTHONS lists.

PYTHON_PROGRAMS := $(addprefix $(BUILD)/scenarios/python/,natives.so embedder)

$(BUILD)/scenarios/python/natives.so: tests/shim/pythons/natives.c $(scenarios.needs)
	@mkdir -p $(@D)
	$(SCENARIO_COMPILE) $(SCENARIO_LIBRARY) $(scenarios.flags) -o $@ $< $(scenarios.runtime) \
	    -ldl -pthread

$(BUILD)/scenarios/python/embedder: tests/shim/pythons/embedder.c $(scenarios.needs)
	@mkdir -p $(@D)
	$(SCENARIO_COMPILE) -Wno-strict-prototypes $(scenarios.flags) -o $@ $< $(scenarios.runtime) \
	    -ldl -pthread

scenarios: $(PYTHON_PROGRAMS)

.PHONY: test-pythons
test-pythons: all scenarios
	$(if $(PYTHONS),,$(PYTHON) tests/shim/pythons/fetch.py $(BUILD)/pythons.txt)
	PYTHONS="$(or $(PYTHONS),$$(cat $(BUILD)/pythons.txt))" BUILD=$(BUILD) \
	    $(PYTHON) -m pytest -q -rs tests/shim/test_python.py tests/shim/test_exceptions.py tests/scenarios/test_hangs.py $(PYTEST_FLAGS)
