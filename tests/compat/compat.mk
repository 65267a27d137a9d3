# Real third-party software under the shim, over the simulated GPU (docs/compatibility.md). The
# tests are named real_*.py, so that `make test` leaves them out.

include tests/sim/releases.mk

.PHONY: test-compat compat-software
compat-software:
	@$(PYTHON) tests/compat/software.py

test-compat: compat-software all sim-releases
	BUILD=$(BUILD) $(PYTHON) -m pytest -q -rs -o 'python_files=real_*.py' tests/compat $(PYTEST_FLAGS)
	$(MAKE) test-pythons
	@$(PYTHON) tests/compat/software.py --versions
