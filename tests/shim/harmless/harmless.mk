# The programs of tests/shim/test_harmless*.py and test_trace*.py.
#
#   make test-long    the full size of the tests that `make test` runs small. It takes minutes.

HARMLESS := $(BUILD)/harmless
HARMLESS_PROGRAMS := $(addprefix $(HARMLESS)/,awkward crowd dies killer loading marathon redirects stalled)
HARMLESS_NEEDS := tests/shim/harmless/work.h tests/support/handshake.h \
    tests/support/programs/syscalls.h $(scenarios.needs)
HARMLESS_LINK = $(scenarios.flags) -Iinclude -pthread -l:libcuda.so.1 -l:libcudnn.so.9 -ldl
# Unoptimized, so that calls that look alike stay apart in stacks.
HARMLESS_COMPILE = $(SCENARIO_COMPILE) -O0 -o $@ $<

$(HARMLESS_PROGRAMS): $(HARMLESS)/%: tests/shim/harmless/%.c $(HARMLESS_NEEDS)
	@mkdir -p $(@D)
	$(HARMLESS_COMPILE) -rdynamic $(HARMLESS_LINK)

$(HARMLESS)/%.so: tests/shim/harmless/%.c $(HARMLESS_NEEDS)
	@mkdir -p $(@D)
	$(HARMLESS_COMPILE) -shared -fPIC $(HARMLESS_LINK)

$(HARMLESS)/throws: tests/shim/harmless/throws.cc include/cuwhy/cuwhy.h $(scenarios.needs)
	@mkdir -p $(@D)
	$(CXX) -o $@ $< -Wl,--as-needed $(HARMLESS_LINK)

$(HARMLESS)/damage: $(call objects,tools,tests/shim/harmless/damage.c) \
    $(filter-out %/commands/main.o,$(TOOL_OBJECTS)) $(LIB)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(TOOL_LIBRARIES)

$(LINT)/tests/shim/harmless/damage.c.tidy: tidy_test_flags := $(OWN_FLAGS) -Itools

# ---- Programs, and the shim itself, under the sanitizers

sanitize.address := -fsanitize=address,undefined -fno-sanitize-recover=all
sanitize.thread := -fsanitize=thread
# A sanitizer calls dlsym while it starts, when instrumented code can't run yet.
unsanitized.address := shim/entry/resolver.c shim/entry/table.c shim/entry/entries.S
# A binding is published by a store in C and acquired by a load in assembly, which TSan can't see.
unsanitized.thread := $(unsanitized.address) shim/entry/bindings.c

define sanitizer_rules
$(BUILD)/objects/$1/%.o: %.c
	@mkdir -p $$(@D)
	$$(COMPILE) -Ishim $$(SHIM_FLAGS) -Og $$(if $$(filter $$<,$(unsanitized.$1)),,$(sanitize.$1)) -c -o $$@ $$<

$(BUILD)/objects/$1/%.o: %.S
	@mkdir -p $$(@D)
	$$(COMPILE) -Ishim -c -o $$@ $$<

$(HARMLESS)/$1/libcuwhy.so: $(call objects,$1,$(SHIM_SOURCES) $(LIB_SOURCES))
	@mkdir -p $$(@D)
	$$(CC) $(sanitize.$1) -shared -o $$@ $$^ -Wl,-soname,libcuwhy.so,-z,nodelete

$(HARMLESS)/churn-$1: tests/scenarios/churn.c $(HARMLESS_NEEDS)
$(HARMLESS)/crowd-$1: tests/shim/harmless/crowd.c $(HARMLESS_NEEDS)
$(HARMLESS)/pauses-$1: tests/shim/harmless/pauses.c $(HARMLESS_NEEDS)
$(HARMLESS)/churn-$1 $(HARMLESS)/crowd-$1 $(HARMLESS)/pauses-$1:
	@mkdir -p $$(@D)
	$$(HARMLESS_COMPILE) $(sanitize.$1) $$(HARMLESS_LINK)

harmless-programs: $(addprefix $(HARMLESS)/,$1/libcuwhy.so churn-$1 crowd-$1 pauses-$1)
endef

$(foreach sanitizer,address thread,$(eval $(call sanitizer_rules,$(sanitizer))))

.PHONY: harmless-programs test-long
harmless-programs: $(HARMLESS_PROGRAMS) $(addprefix $(HARMLESS)/,constructor.so mocks.so throws damage)
test-programs: harmless-programs

# Both run test_hangs.py.
test-long test-pythons: $(addprefix $(HARMLESS)/,thread/libcuwhy.so churn-thread pauses-thread)

test-long: all scenarios $(addprefix $(HARMLESS)/,killer marathon constructor.so mocks.so)
	BUILD=$(BUILD) LONG_TESTS=1 $(PYTHON) -m pytest -q -rs tests/shim/test_harmless_scale.py \
	    tests/cli/test_collectives.py tests/scenarios/test_hangs.py $(PYTEST_FLAGS)
