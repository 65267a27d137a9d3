# What `cuwhy top` takes of a core. It needs tmux.
.PHONY: bench-top
bench-top: all imitation
	BUILD=$(BUILD) PYTHONPATH=tests:tests/support $(PYTHON) tests/bench/top.py $(BENCH)
