# Real third-party software under the shim, over the simulated GPU (docs/compatibility.md). The
# tests are named real_*.py, so that `make test` leaves them out.
#
#   make test-compat ONLY=cuda-12    installs and runs one release

include tests/sim/releases.mk

.PHONY: test-compat compat-software
compat-software:
	@$(PYTHON) tests/compat/software.py $(ONLY)

test-compat: compat-software all sim-releases
	BUILD=$(BUILD) $(PYTHON) -m pytest -q -rs -o 'python_files=real_*.py' tests/compat \
	    $(if $(ONLY),-k '$(ONLY) and not symbols-$(ONLY)') $(PYTEST_FLAGS)
	$(if $(ONLY),,$(MAKE) test-pythons)
	@$(PYTHON) tests/compat/software.py --versions $(ONLY)
