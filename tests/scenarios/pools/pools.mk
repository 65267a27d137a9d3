# The imitation of PyTorch's libraries, in a folder for each release. `make imitation` builds it.
# It stands in wherever the shim looks inside PyTorch's pool. Its tensors are only sizes, and
# train.py has a function for each way to run out of memory, or nearly to:
#
#   LD_LIBRARY_PATH=build/sim:build/scenarios/pools/2 PYTHONPATH=tests/scenarios/pools/site-packages \
#       build/cuwhy run -- python3 tests/scenarios/pools/train.py kept_outputs
#
# libc10.so: The two functions that report tensors and refusals. The folder 1_13 has that release's
#     names, and UNKNOWN names that the shim doesn't know.
# libc10_cuda.so: The caching allocator: rounding, splitting, merging, a flush before it gives up,
#     and a memory fraction. PYTORCH_CUDA_ALLOC_CONF takes expandable_segments:True or
#     backend:cudaMallocAsync.
# libtorch_cuda.so: Autograd's thread, which runs no Python, and cuBLAS's handle.
# site-packages/torch: Modules, autograd and optimizers, under PyTorch's names for files and
#     functions.
# site-packages/trainers: An installed package with a model and a training loop.
#
# It has one GPU and one stream for a process, and no workspaces, graphs or compiler. It can't show
# that a real release still has those names.

IMITATION := $(BUILD)/scenarios/pools
IMITATION_RELEASES := 2 1_13 UNKNOWN
IMITATION_NEEDS := tests/scenarios/pools/c10.h $(scenarios.needs)
IMITATION_LINK = $(SCENARIO_COMPILE) $(SCENARIO_LIBRARY) $(scenarios.flags) -DRELEASE_$* -o $@ $< \
    -L$(@D) -Wl,-rpath-link,$(@D) -pthread

$(IMITATION)/%/libc10.so: tests/scenarios/pools/c10.c $(IMITATION_NEEDS)
	@mkdir -p $(@D)
	$(IMITATION_LINK)

$(IMITATION)/%/libc10_cuda.so: tests/scenarios/pools/allocator.c $(IMITATION)/%/libc10.so
	$(IMITATION_LINK) -lc10 $(scenarios.runtime) $(scenarios.driver)

$(IMITATION)/%/libtorch_cuda.so: tests/scenarios/pools/engine.c $(IMITATION)/%/libc10_cuda.so
	$(IMITATION_LINK) -lc10_cuda $(scenarios.libraries) $(scenarios.driver)

$(IMITATION)/crowd-thread: tests/scenarios/pools/crowd.c $(IMITATION)/2/libc10.so
	$(SCENARIO_COMPILE) -fsanitize=thread $(scenarios.flags) -o $@ $^ $(scenarios.driver) -pthread

test-programs: $(IMITATION)/crowd-thread

.PHONY: imitation
imitation: $(foreach name,c10 c10_cuda torch_cuda,$(IMITATION_RELEASES:%=$(IMITATION)/%/lib$(name).so))
scenarios: imitation
