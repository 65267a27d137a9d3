# The scenarios, built from the same sources against the simulation (`scenarios`) and against the
# CUDA toolkit (`gpu-scenarios`). Include tests/sim/sim.mk first. No program has a search path to
# either set of libraries: whoever runs it chooses them with LD_LIBRARY_PATH.

CUDA_HOME ?= /usr/local/cuda

SCENARIO_STATIC := address_space back_off churn conv_fails conv_healthy creates device_assert \
    every_allocation fork_after_init graph_capture holder host_memory local_memory own_pool \
    request_too_large storm
SCENARIO_STATIC += delicate host_hog huge_tensor idle leak orphan pin_many pool_walk siblings workspace wrong_arch
SCENARIO_STATIC += late_fault probe_aborts
SCENARIO_HOSTS := pycaffe_like pytorch_like tensorflow_like
SCENARIO_PROGRAMS := $(SCENARIO_STATIC) $(SCENARIO_HOSTS) caffe_like workload_too_large

# Lightly optimized, so that stacks show the functions as they are written.
SCENARIO_COMPILE = $(CC) -std=c11 -D_GNU_SOURCE $(CFLAGS) $(WARNINGS) -g -Og -fvisibility=default \
    -Wl,--as-needed
SCENARIO_LIBRARY = -shared -fPIC -Wl,-soname,$(@F),-z,defs
SCENARIO_HEADERS := $(wildcard tests/scenarios/*.h)

# What differs between the two builds, by the name of their folder.
scenarios.needs := $(SCENARIO_HEADERS) $(SIM_HEADERS) $(SIM)/libcudart_static.a \
    | $(addprefix $(SIM)/,$(SIM_LIBRARIES))
scenarios.flags := -Itests/sim/include -L$(SIM) -Wl,-rpath-link,$(SIM)
scenarios.driver := -l:libcuda.so.1
scenarios.runtime := -l:libcudart.so.13
scenarios.libraries := -l:libcublas.so.13 -l:libcudnn.so.9

gpu.needs := $(SCENARIO_HEADERS)
gpu.flags := -isystem $(CUDA_HOME)/include -Wno-deprecated-declarations -L$(CUDA_HOME)/lib64 \
    -L$(CUDA_HOME)/lib64/stubs -Wl,-rpath-link,$(CUDA_HOME)/lib64
gpu.driver := -lcuda
gpu.runtime := -lcudart
gpu.libraries := -lcublas -lcudnn

scenario_plugin.pycaffe_like := libcaffe.so.1.0.0
scenario_plugin.pytorch_like := libc10_cuda.so
scenario_plugin.tensorflow_like := libtensorflow_framework.so.2

define scenario_rules
$(addprefix $(BUILD)/$1/,$(SCENARIO_STATIC)): $(BUILD)/$1/%: tests/scenarios/%.c $($1.needs)
	@mkdir -p $$(@D)
	$$(SCENARIO_COMPILE) $($1.flags) -o $$@ $$< -lcudart_static $($1.libraries) $($1.driver) \
	    -ldl -lrt -pthread

$(BUILD)/$1/workload_too_large: tests/scenarios/workload_too_large.c $($1.needs)
	@mkdir -p $$(@D)
	$$(SCENARIO_COMPILE) $($1.flags) -o $$@ $$< $($1.runtime)

$(BUILD)/$1/libcaffe.so.1.0.0: tests/scenarios/lib_caffe.c $($1.needs)
	@mkdir -p $$(@D)
	$$(SCENARIO_COMPILE) $$(SCENARIO_LIBRARY) $($1.flags) -o $$@ $$< $($1.runtime) $($1.libraries)

$(BUILD)/$1/libc10_cuda.so: tests/scenarios/lib_pytorch.c $($1.needs)
	@mkdir -p $$(@D)
	$$(SCENARIO_COMPILE) $$(SCENARIO_LIBRARY) $($1.flags) -o $$@ $$< $($1.runtime) $($1.libraries)

# It calls its own trampolines, so that what reaches an interposer comes by way of dlsym.
$(BUILD)/$1/libtensorflow_framework.so.2: tests/scenarios/lib_tensorflow.c $($1.needs)
	@mkdir -p $$(@D)
	$$(SCENARIO_COMPILE) $$(SCENARIO_LIBRARY) $($1.flags) -Wl,-Bsymbolic -o $$@ $$< -ldl

$(BUILD)/$1/caffe_like: tests/scenarios/caffe_like.c $(BUILD)/$1/libcaffe.so.1.0.0
	$$(SCENARIO_COMPILE) $($1.flags) -o $$@ $$^ -Wl,--enable-new-dtags,-rpath,'$$$$ORIGIN'

$(addprefix $(BUILD)/$1/,$(SCENARIO_HOSTS)): tests/scenarios/plugin_host.c \
    | $(foreach host,$(SCENARIO_HOSTS),$(BUILD)/$1/$(scenario_plugin.$(host)))
	$$(SCENARIO_COMPILE) -DPLUGIN='"$$(scenario_plugin.$$(@F))"' -o $$@ $$< -ldl
endef

$(eval $(call scenario_rules,scenarios))
$(eval $(call scenario_rules,gpu))

$(BUILD)/scenarios/cudnn7/libcaffe.so.1.0.0: tests/scenarios/lib_caffe.c $(scenarios.needs)
	@mkdir -p $(@D)
	$(SCENARIO_COMPILE) $(SCENARIO_LIBRARY) $(scenarios.flags) -DWITH_CUDNN7 -o $@ $< \
	    -l:libcudart.so.9.2 -l:libcublas.so.13 -l:libcudnn.so.7

$(BUILD)/scenarios/caffe_like_cudnn7: tests/scenarios/caffe_like.c \
    $(BUILD)/scenarios/cudnn7/libcaffe.so.1.0.0
	$(SCENARIO_COMPILE) $(scenarios.flags) -o $@ $^ -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/cudnn7'

$(BUILD)/scenarios/huge_tensor_cudnn7: tests/scenarios/huge_tensor.c $(scenarios.needs)
	@mkdir -p $(@D)
	$(SCENARIO_COMPILE) $(scenarios.flags) -o $@ $< -l:libcudart.so.9.2 -l:libcudnn.so.7

$(BUILD)/gpu/wrong_arch.cubin: tests/scenarios/wrong_arch.ptx
	@mkdir -p $(@D)
	$(CUDA_HOME)/bin/ptxas -arch=sm_75 -o $@ $<

# The simulated driver takes PTX with this first line for machine code.
$(BUILD)/scenarios/wrong_arch.cubin: tests/scenarios/wrong_arch.ptx
	@mkdir -p $(@D)
	{ echo '// cubin'; cat $<; } > $@

scenarios: $(addprefix $(BUILD)/scenarios/,huge_tensor_cudnn7 wrong_arch.cubin)
gpu-scenarios: $(BUILD)/gpu/wrong_arch.cubin

.PHONY: scenarios gpu-scenarios
scenarios: sim $(addprefix $(BUILD)/scenarios/,$(SCENARIO_PROGRAMS) caffe_like_cudnn7)
gpu-scenarios: $(addprefix $(BUILD)/gpu/,$(SCENARIO_PROGRAMS))
