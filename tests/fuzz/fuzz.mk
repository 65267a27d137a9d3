# libFuzzer targets for the two readers, under ASan and UBSan. They need clang and its runtime
# (Debian 12: clang libclang-rt-14-dev). An input that fails is kept in build/fuzz-long, and the
# target repeats it when given its path.
#
#   make fuzz [FUZZ_SECONDS=600] [FUZZ_SEED=1]    or one of them: fuzz-trace, fuzz-log

# The short run of `make test` is not optimized, as that takes longer than it saves.
FUZZ_IS_LONG := $(filter fuzz fuzz-trace fuzz-log,$(MAKECMDGOALS))
FUZZ_KIND := $(if $(FUZZ_IS_LONG),fuzz-long,fuzz)
FUZZ := $(BUILD)/$(FUZZ_KIND)
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 60
FUZZ_SEED ?= 1
FUZZ_FLAGS := $(if $(FUZZ_IS_LONG),-O1,-O0) -g -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_OBJECTS := $(call objects,$(FUZZ_KIND),$(filter-out tools/commands/main.c tools/commands/check/% \
    tools/commands/top/%,$(TOOL_SOURCES)) $(LIB_SOURCES))

$(BUILD)/objects/$(FUZZ_KIND)/%.o: %.c
	@mkdir -p $(@D)
	$(FUZZ_CC) $(OWN_FLAGS) -Itools $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(FUZZ)/trace $(FUZZ)/log: $(FUZZ)/%: $(BUILD)/objects/$(FUZZ_KIND)/tests/fuzz/%.o $(FUZZ_OBJECTS)
	@mkdir -p $(@D)
	$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ -ljansson -ldw -lelf -lz -liberty -lstdc++

$(FUZZ)/trace-seeds: tests/fuzz/seeds.sh $(BUILD)/libcuwhy.so | scenarios
	rm -rf $@
	$< $(abspath $(BUILD)) $@ $(PYTHON)

# For the short run in tests/fuzz/test_fuzz.py, which is skipped where they can't be built.
test-programs: fuzz-programs
fuzz-programs: $(FUZZ)/trace-seeds
	@if echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' | \
	    $(FUZZ_CC) -xc - $(FUZZ_FLAGS) -fsanitize=fuzzer -o $(FUZZ)/probe 2> /dev/null; then \
	    $(MAKE) --no-print-directory $(FUZZ)/trace $(FUZZ)/log; \
	fi

.PHONY: fuzz fuzz-trace fuzz-log fuzz-programs
fuzz: fuzz-trace fuzz-log
fuzz-trace: $(FUZZ)/trace $(FUZZ)/trace-seeds
fuzz-log: $(FUZZ)/log tests/cli/logs
fuzz-trace fuzz-log:
	@mkdir -p $<-corpus
	$< -seed=$(FUZZ_SEED) -max_total_time=$(FUZZ_SECONDS) -timeout=10 -close_fd_mask=3 \
	    -artifact_prefix=$<- $<-corpus $(word 2,$^)

$(LINT)/tests/fuzz/%.tidy: tidy_test_flags := $(OWN_FLAGS) -Itools
