# The simulated GPU (docs/simulation.md). The including Makefile defines BUILD, CC, CFLAGS and
# WARNINGS.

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
