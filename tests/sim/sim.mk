# The simulated GPU (docs/simulation.md). The including Makefile defines BUILD, CC, CFLAGS and
# WARNINGS.
#
# What is in build/sim:
#   libcuda.so.1: Takes real address space (13.6 GiB with a context) and descriptors, so ulimit
#       bites.
#   libnvidia-ml.so.1: Ignores CUDA_VISIBLE_DEVICES, as the real one does. 9 MiB of the first
#       context belongs to no process.
#   libcudart.so.13, libcudart_static.a: Reaches the driver by cuGetProcAddress.
#   libcudart.so.9.2: Reaches the driver by dlsym. Old status numbers.
#   libcublas.so.13: Reaches the driver by its own static cudart. A handle allocates 1 KiB, 128 KiB
#       and 64 MiB.
#   libcublasLt.so.13: Reaches the driver by dlsym.
#   libcudnn.so.9: Reaches the driver by its sublibraries' static cudart. A dispatcher. A handle
#       takes 8 MiB, in streams. Every backend plan gives the same workspace size and JSON text.
#   libcudnn.so.7: Reaches the driver by its own static cudart 9.2. Old status numbers, and
#       cudnnGet*Algorithm.
#   libcusim.so: Stands for the kernel module: who holds what.
#   driver-only/: The driver and NVML alone, for NVIDIA's own libraries. They get through cuInit,
#       then stop with a clean status (cudart's is 801).
#   cuda-10.0/, cuda-11.8/, cuda-12/: The libraries under the names and versions that real
#       TensorFlows ask for, to put before driver-only/. cuDNN is one file, and has a pooling that
#       computes nothing. cudart launches nvcc's kernels by name alone. cuFFT, cuRAND, cuSOLVER and
#       cuSPARSE are empty. make sim-releases builds them.
#   no-nvml/: Everything but NVML.
#   mixed-cudnn/: cuDNN 9.14's ops and cnn libraries, to put before build/sim on the path. The cnn
#       library is opened and closed again, and its calls give 3009.
#   no-cnn/: Everything but cuDNN's cnn library, whose calls give CUSIM_MISSING_STATUS.
#   libnccl.so.2: Ranks meet through a file. A collective ends when all have entered the same one.
#
# Large allocations are rounded up to 2 MiB, pools reserve 32 MiB at a time, and the last 3 MiB of
# a card can't be allocated. Copies, fills, float GEMMs and two-dimensional float convolutions give
# real results, up to 10^8 products a call; larger ones are launched and leave their output
# untouched. Device memory is host memory, so what a program writes to costs RAM.
#
# PTX is read, not run. A kernel that mentions __assertfail poisons its context; for faults and
# hangs, see driver/behaviour.c. One with over 1 KiB of .local arrays needs that much device memory
# for each of 132 x 2048 threads. PTX for a newer .target than the card gives 218. PTX whose first
# line is // cubin stands for machine code, and gives 209 on a card of another generation.
#
# The driver's log has "Sticky error detected" before each failure in a poisoned context, and no
# other reasons. cuMemCreate refuses a fabric handle with 800, and takes a locality domain for its
# device. cuIpcGetMemHandle, cuMulticastCreate, cuGreenCtxCreate and cuLinkComplete only fail: with
# 801, or as CUSIM_FAIL says.
#
# The real cuDNN 9.19 keeps convolution descriptors in its cnn library, so without that a legacy
# program fails at cudnnCreateConvolutionDescriptor. Here they are in ops, and the program gets as
# far as a workspace query or a convolution.

SIM := $(BUILD)/sim
SIM_COMPILE = $(CC) -std=c11 -D_GNU_SOURCE $(CFLAGS) $(WARNINGS) -fPIC -pthread
SIM_HEADERS := $(wildcard tests/sim/*/*.h)

# $(call sim_objects,VARIANT,SOURCES). The variant "old" is cudart 9.2 and cuDNN 7.
sim_objects = $(patsubst %,$(SIM)/objects/$1/%.o,$2)

SIM_DRIVER := $(patsubst tests/sim/%.c,%,$(wildcard tests/sim/driver/*.c))
SIM_RUNTIME := runtime/calls runtime/device runtime/loader runtime/status
SIM_EMBEDDED := $(SIM_RUNTIME) runtime/host_kernel machine/settings
SIM_DNN_GRAPH := dnn/handle dnn/status
SIM_DNN_CNN := dnn/algorithms dnn/convolution dnn/problem

SIM_LIBRARIES := libcusim.so libcuda.so.1 libnvidia-ml.so.1 libcudart.so.13 libcudart.so.9.2 \
    libcublas.so.13 libcublasLt.so.13 libcudnn.so.9 libcudnn_graph.so.9 libcudnn_ops.so.9 \
    libcudnn_cnn.so.9 libcudnn.so.7 libnccl.so.2
SIM_LINKS := $(addprefix driver-only/,libcuda.so.1 libnvidia-ml.so.1) \
    $(addprefix no-nvml/,$(filter-out libnvidia-ml.so.1,$(SIM_LIBRARIES))) \
    $(addprefix no-cnn/,$(filter-out libcudnn.so.9 libcudnn_cnn.so.9,$(SIM_LIBRARIES)))
# Two sublibraries that another release left behind.
SIM_STALE := mixed-cudnn/libcudnn_ops.so.9.14.0 mixed-cudnn/libcudnn_cnn.so.9.14.0

.PHONY: sim
sim: $(addprefix $(SIM)/,$(SIM_LIBRARIES) $(SIM_LINKS) $(SIM_STALE:.14.0=) libcudart_static.a \
    no-cnn/libcudnn.so.9)

$(SIM)/objects/new/%.o: tests/sim/%.c $(SIM_HEADERS)
	@mkdir -p $(@D)
	$(SIM_COMPILE) -fvisibility=default -c -o $@ $<

$(SIM)/objects/old/%.o: tests/sim/%.c $(SIM_HEADERS)
	@mkdir -p $(@D)
	$(SIM_COMPILE) -fvisibility=default -DCUSIM_OLD -c -o $@ $<

$(SIM)/objects/hidden/%.o: tests/sim/%.c $(SIM_HEADERS)
	@mkdir -p $(@D)
	$(SIM_COMPILE) -fvisibility=hidden -c -o $@ $<

$(SIM)/objects/stale/%.o: tests/sim/%.c $(SIM_HEADERS)
	@mkdir -p $(@D)
	$(SIM_COMPILE) -fvisibility=default -DCUSIM_CNN_VERSION=91400 -c -o $@ $<

$(SIM)/objects/no-cnn/%.o: tests/sim/%.c $(SIM_HEADERS)
	@mkdir -p $(@D)
	$(SIM_COMPILE) -fvisibility=default -DCUSIM_CNN_FOLDER='"$$ORIGIN/"' -c -o $@ $<

$(SIM)/libcusim.so: $(call sim_objects,new,machine/accounts machine/settings machine/xids)
$(SIM)/libcuda.so.1: $(call sim_objects,new,$(SIM_DRIVER) machine/settings) $(SIM)/libcusim.so
$(SIM)/libnvidia-ml.so.1: $(call sim_objects,new,nvml/nvml machine/settings) $(SIM)/libcusim.so
$(SIM)/libcudart.so.13: $(call sim_objects,new,$(SIM_RUNTIME))
$(SIM)/libcudart.so.9.2: $(call sim_objects,old,$(SIM_RUNTIME))
$(SIM)/libcublasLt.so.13: $(call sim_objects,new,blas/cublas_lt blas/gemm runtime/host_kernel) \
    $(call sim_objects,old,runtime/loader)
$(SIM)/libcublas.so.13: $(call sim_objects,new,blas/cublas blas/gemm $(SIM_EMBEDDED)) \
    $(SIM)/libcublasLt.so.13
$(SIM)/libcudnn.so.9: $(call sim_objects,new,dnn/dispatcher machine/settings)
$(SIM)/no-cnn/libcudnn.so.9: $(call sim_objects,no-cnn,dnn/dispatcher) \
    $(call sim_objects,new,machine/settings)
$(SIM)/libcudnn_graph.so.9: $(call sim_objects,new,$(SIM_DNN_GRAPH) dnn/backend $(SIM_EMBEDDED))
$(SIM)/libcudnn_ops.so.9 $(SIM)/mixed-cudnn/libcudnn_ops.so.9.14.0: \
    $(call sim_objects,new,dnn/descriptors) $(SIM)/libcudnn_graph.so.9
$(SIM)/libcudnn_cnn.so.9 $(SIM)/mixed-cudnn/libcudnn_cnn.so.9.14.0: \
    $(call sim_objects,new,$(SIM_DNN_CNN) $(SIM_RUNTIME)) $(SIM)/libcudnn_graph.so.9
$(SIM)/libcudnn_cnn.so.9: $(call sim_objects,new,dnn/release)
$(SIM)/mixed-cudnn/libcudnn_cnn.so.9.14.0: $(call sim_objects,stale,dnn/release)
$(SIM)/libnccl.so.2: \
    $(call sim_objects,new,$(addprefix nccl/,communicator meeting operations status) $(SIM_EMBEDDED))
$(SIM)/libcudnn.so.7: \
    $(call sim_objects,old,$(SIM_DNN_GRAPH) dnn/descriptors $(SIM_DNN_CNN) $(SIM_EMBEDDED))

# What each library exports. Those that are versioned use their soname as the version, as NVIDIA's
# do.
sim_map = $(SIM)/objects/$(subst /,-,$(@:$(SIM)/%=%)).map
sim_soname = $(@F:.14.0=)
sim_exports.libcusim = { global: accounts_*; xids_*;
sim_exports.libcuda = { global: cu[A-Z]*;
sim_exports.libnvidia-ml = { global: nvml*;
sim_exports.libnccl = { global: nccl*;
sim_exports.libcudart = $(@F) { global: cuda[A-Z]*;
sim_exports.libcublas = $(@F) { global: cublas*;
sim_exports.libcublasLt = $(@F) { global: cublasLt*;
sim_exports = $(or $(sim_exports.$(firstword $(subst ., ,$(@F)))),$(sim_soname) { global: cudnn*;)

# The driver's state lasts as long as the process. The search path has the parent folder for the
# links in driver-only/, which must find libcusim.so.
$(SIM)/libcusim.so $(SIM)/libcuda.so.1: private SIM_LINK_FLAGS = -Wl,-z,nodelete
$(addprefix $(SIM)/,$(SIM_LIBRARIES) $(SIM_STALE) no-cnn/libcudnn.so.9):
	@mkdir -p $(@D)
	@echo '$(sim_exports) local: *; };' > $(sim_map)
	$(SIM_COMPILE) -shared -o $@ $^ -ldl $(SIM_LINK_FLAGS) -Wl,-soname,$(sim_soname),-Bsymbolic,-z,defs \
	    -Wl,--version-script=$(sim_map) \
	    -Wl,--enable-new-dtags,-rpath,'$$ORIGIN$(if $(filter %/libcusim.so,$^),:$$ORIGIN/..)'

$(SIM)/libcudart_static.a: $(call sim_objects,hidden,$(SIM_RUNTIME))
	$(RM) $@
	$(AR) rcs $@ $^

$(addprefix $(SIM)/,$(SIM_LINKS)): | $(addprefix $(SIM)/,$(SIM_LIBRARIES))
	@mkdir -p $(@D)
	ln -sf ../$(@F) $@

$(addprefix $(SIM)/,$(SIM_STALE:.14.0=)): %: %.14.0
	ln -sf $(<F) $@

include tests/sim/checks/checks.mk
