# Tests that need downloads, whole builds or an emulator, and so are not in make test.

.PHONY: test-dist test-aarch64

test-dist: dist all scenarios
	BUILD=$(BUILD) $(PYTHON) -m pytest -q -rs tests/cli/release/installed.py $(PYTEST_FLAGS)

CROSS ?= aarch64-linux-gnu
CROSS_BUILD := $(BUILD)/aarch64
CROSS_TOOLS := CC=$(CROSS)-gcc CXX=$(CROSS)-g++ AR=$(CROSS)-ar
cross_missing = $(strip $(foreach tool,$(CROSS)-gcc $(CROSS)-g++ qemu-aarch64, \
    $(if $(shell command -v $(tool)),,$(tool))))

test-aarch64:
	@$(if $(cross_missing),echo "Skipped: no $(cross_missing). On Debian: apt-get install" \
	    "g++-aarch64-linux-gnu qemu-user",$(MAKE) --no-print-directory cross-tests)

# The native command reads the traces.
.PHONY: cross-tests
cross-tests: $(BUILD)/cuwhy
	$(MAKE) BUILD=$(CROSS_BUILD) $(CROSS_TOOLS) $(CROSS_BUILD)/libcuwhy.so sim \
	    $(if $(PYTHONS),$(patsubst $(BUILD)/%,$(CROSS_BUILD)/%,$(PYTHON_PROGRAMS)) \
	        $(CROSS_BUILD)/scenarios/imitation/libc10_cuda.so)
	packaging/check-glibc.sh $(CROSS_BUILD)/libcuwhy.so
	ln -sf ../cuwhy $(CROSS_BUILD)/cuwhy
	BUILD=$(CROSS_BUILD) $(CROSS_TOOLS) EMULATOR='qemu-aarch64 -L /usr/$(CROSS)' \
	    $(PYTHON) -m pytest -q -rs tests/shim/test_binding.py tests/shim/test_call_table.py \
	    $(if $(PYTHONS),tests/shim/test_python.py tests/shim/test_exceptions.py) $(PYTEST_FLAGS)
