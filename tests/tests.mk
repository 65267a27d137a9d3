# Tests and the linters. The top Makefile includes this.

# A unit test links the sources that need no process around them.
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_OBJECTS := $(call objects,tools,$(addprefix shim/,intervene/sizing.c ledger/blocks.c track/plan.c))
TENSOR_OBJECTS := $(call objects,tools,$(patsubst %,shim/ledger/%.c,busiest segments steps tensor_queue \
    tensor_summary tensor_table tensors))
$(BUILD)/objects/tools/tests/unit/%.o $(UNIT_OBJECTS) $(TENSOR_OBJECTS): OWN_FLAGS += -Ishim
$(BUILD)/unit/test_tensors: $(TENSOR_OBJECTS)
$(BUILD)/unit/test_log_judge: $(call objects,tools,tools/util/common.c \
    $(filter-out %/reader.c,$(wildcard tools/logs/*.c tools/logs/*/*.c)))

$(UNIT_TESTS): $(BUILD)/unit/%: $(BUILD)/objects/tools/tests/unit/%.o $(UNIT_OBJECTS) $(LIB)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(LIB) -lcmocka -pthread

test-programs: all scenarios $(UNIT_TESTS)
gpu-programs: all gpu-scenarios

# Side by side, where pytest-xdist is installed. More than a few at once gain little.
SIDE_BY_SIDE = $(shell $(PYTHON) -c 'import xdist' 2>/dev/null && \
    echo --numprocesses=auto --maxprocesses=8)

test: test-programs
	BUILD=$(BUILD) $(PYTHON) -m pytest -q -rs $(SIDE_BY_SIDE) $(PYTEST_FLAGS)

test-gpu: gpu-programs
	BUILD=$(BUILD) $(PYTHON) -m pytest -q -rs --gpu $(if $(SIDE_BY_SIDE),$(SIDE_BY_SIDE) --dist=loadgroup) $(PYTEST_FLAGS)

# ---- Linters. `packaging/setup.sh --lint` installs those from the system.

C_FILES = $(shell find include lib shim tools packaging tests -name '*.[ch]')
PYTHON_SOURCES = $(shell find packaging -name '*.py')
LINT := $(BUILD)/lint
TIDY_STAMPS := $(patsubst %,$(LINT)/%.tidy,$(filter %.c,$(C_FILES)))

$(LINT)/venv/installed: tests/support/lint-requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -r $<
	@touch $@

tidy_flags = $(OWN_FLAGS) $(if $(filter lib/% shim/%,$1),-Ishim -include lib/base/compat.h,-Ishim -Itools)
tidy_test_flags := -std=gnu11 -D_GNU_SOURCE -Iinclude -Itests/sim/include -DPLUGIN='""'
# How far the analyzer follows each function. Its own bound, 225,000, takes ten minutes of processor.
TIDY_NODES ?= 40000
$(LINT)/%.tidy: % .clang-tidy $(filter %.h,$(C_FILES))
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES) > $@.log 2>&1 \
	    $(if $(filter-out tests/unit/% %/switch.c,$(filter tests/%,$<)),$(tidy_test_flags),$(call tidy_flags,$<)) \
	    || { cat $@.log; exit 1; }
	@touch $@

layers: $(LIB_OBJECTS) $(SHIM_OBJECTS) $(TOOL_OBJECTS)
	python3 tests/support/layers.py $^

# Warnings are errors in a build of its own, as objects that are up to date would show none.
STRICT_BUILD ?= $(LINT)/strict

lint: $(LINT)/venv/installed $(TIDY_STAMPS)
	@clang-format --dry-run --Werror $(C_FILES)
	$(LINT)/venv/bin/ruff check -q --no-cache .
	$(LINT)/venv/bin/ruff format -q --no-cache --check .
	$(if $(PYTHON_SOURCES),$(LINT)/venv/bin/mypy --strict $(PYTHON_SOURCES))
	$(MAKE) BUILD=$(STRICT_BUILD) WERROR=-Werror all layers

format: $(LINT)/venv/installed
	@clang-format -i $(C_FILES)
	$(LINT)/venv/bin/ruff check -q --no-cache --select I --fix .
	$(LINT)/venv/bin/ruff format -q --no-cache .
