# The simulated libraries under the names and versions of the CUDA releases that real TensorFlows
# ask for, in a folder each. Only `make test-compat` builds them.

SIM_RELEASES := cuda-10.0 cuda-11.8 cuda-12

sim_release.cuda-10.0 := -DCUSIM_OLD -DRUNTIME_VERSION=10000 -DDNN_VERSION=7605
sim_release.cuda-11.8 := -DRUNTIME_VERSION=11080 -DDNN_VERSION=8907
# TensorFlow refuses a cuDNN that is older than the one that it was built with.
sim_release.cuda-12 := -DRUNTIME_VERSION=12090 -DDNN_VERSION=99900

# TensorFlow uses a GPU only if it can open all of these, though it calls none but the first three.
sim_files.cuda-10.0 := libcudart.so.10.0 libcublas.so.10.0 libcudnn.so.7 libcufft.so.10.0 \
    libcurand.so.10.0 libcusolver.so.10.0 libcusparse.so.10.0
sim_files.cuda-11.8 := libcudart.so.11.0 libcublas.so.11 libcudnn.so.8 libcublasLt.so.11 \
    libcufft.so.10 libcurand.so.10 libcusolver.so.11 libcusparse.so.11
sim_files.cuda-12 := libcudart.so.12 libcublas.so.12 libcudnn.so.9 libcublasLt.so.12 \
    libcufft.so.11 libcusolver.so.11 libcusparse.so.12

SIM_LIGHT := blas/cublas_lt blas/gemm
sim_sources.libcudart := $(SIM_EMBEDDED) runtime/kernels runtime/properties
sim_sources.libcublas := $(SIM_EMBEDDED) $(SIM_LIGHT) blas/cublas
sim_sources.libcublasLt := $(SIM_LIGHT) runtime/host_kernel runtime/loader
sim_sources.libcudnn := $(SIM_EMBEDDED) $(SIM_DNN_GRAPH) $(SIM_DNN_CNN) dnn/descriptors dnn/backend \
    dnn/pooling
sim_globals.libcudart := global: cuda[A-Z]*; __cuda*;
sim_globals.libcublas := global: cublas[A-KM-Z]*;
sim_globals.libcublasLt := global: cublasLt*;
sim_globals.libcudnn := global: cudnn*;
sim_stem = $(firstword $(subst ., ,$1))

# $(call sim_release_rules,RELEASE,FILE). A library with no sources is empty.
define sim_release_rules
$(SIM)/$1/$2: $(call sim_objects,$1,$(sim_sources.$(call sim_stem,$2)))
	@mkdir -p $$(@D) $(SIM)/objects
	@echo '$2 { $(sim_globals.$(call sim_stem,$2)) local: *; };' > $$(sim_map)
	$$(SIM_COMPILE) -shared -o $$@ $$^ -ldl -Wl,-soname,$2,-Bsymbolic,-z,defs \
	    -Wl,--version-script=$$(sim_map)
sim-releases: $(SIM)/$1/$2
endef

define sim_release_objects
$(SIM)/objects/$1/%.o: tests/sim/%.c $(SIM_HEADERS)
	@mkdir -p $$(@D)
	$$(SIM_COMPILE) -fvisibility=default $(sim_release.$1) -c -o $$@ $$<
endef

.PHONY: sim-releases
sim-releases: sim
$(foreach release,$(SIM_RELEASES),$(eval $(call sim_release_objects,$(release))) \
    $(foreach file,$(sim_files.$(release)),$(eval $(call sim_release_rules,$(release),$(file)))))
