# make            build/libcuwhy.so and build/cuwhy
# make setup      install the packages that are missing (Debian and Ubuntu), or name them
# make demo       a failure, explained, on the simulated GPU
# make test       the tests, with no GPU
# make test-gpu   the scenarios and the frameworks on a real GPU
# make lint       formatting, static analysis, types and the layers
# make bench      the cost of the shim; bench-gpu on a real GPU
# make install    into PREFIX (/usr/local), under DESTDIR; uninstall removes it
# make dist       a tarball and a wheel for glibc 2.17, in build/dist; test-dist tries them
#
# V=1 shows each command.

VERSION := 0.2.0
BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR)
PYTHON ?= $(shell tests/support/find-python)

# `make setup demo` must install before it builds, also with -j.
ifneq ($(filter setup,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
# The build names what it has finished, unless make was given -s.
SAY := $(if $(findstring s,$(firstword -$(MAKEFLAGS))),@:,@echo)
ifneq ($(V),1)
MAKEFLAGS += --no-print-directory
.SILENT:
endif
.DELETE_ON_ERROR:
.PHONY: all setup demo test test-gpu test-programs gpu-programs lint layers format clean
all: $(BUILD)/libcuwhy.so $(BUILD)/cuwhy

# Figures read from a damaged trace may overflow, and must wrap rather than be undefined.
OWN_FLAGS := -std=gnu11 -D_GNU_SOURCE -DCUWHY_VERSION='"$(VERSION)"' -Iinclude -Ilib -fwrapv
COMPILE = $(CC) $(OWN_FLAGS) $(CPPFLAGS) $(CFLAGS) $(WARNINGS) -MMD -MP
objects = $(patsubst %,$(BUILD)/objects/$1/%.o,$(basename $2))
sources = $(sort $(wildcard $(foreach depth,* */* */*/*,$1/$(depth).c $1/$(depth).S)))

# ---- The shim: glibc alone, and only what is marked is exported.

SHIM_SOURCES := $(call sources,shim)
SHIM_OBJECTS := $(call objects,shim,$(SHIM_SOURCES))
# The compiler is asked only when a recipe runs, as `make setup demo` may have to install it first.
SHIM_FLAGS = -fPIC -fvisibility=hidden -fasynchronous-unwind-tables -include lib/base/compat.h
# The wrappers compare return addresses in frames, which pointer authentication would sign.
SHIM_FLAGS += $(if $(findstring aarch64,$(shell $(CC) -dumpmachine 2>&1)),-mbranch-protection=none)

# With GCC, inlining across files takes a sixth off the cost of an allocation.
# The warning is a false one, about strnlen's bound on a shorter array.
LTO_FLAGS := -flto -flto-partition=none -fpeel-loops -Wno-stringop-overread
usable_lto = $(shell $(CC) $(LTO_FLAGS) -Werror -shared -x c /dev/null -o /dev/null 2>/dev/null && \
    echo $(LTO_FLAGS))
SHIM_LTO ?= $(eval SHIM_LTO := $(usable_lto))$(SHIM_LTO)

$(BUILD)/objects/shim/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -Ishim $(SHIM_FLAGS) $(SHIM_LTO) -c -o $@ $<

$(BUILD)/objects/shim/%.o: %.S
	@mkdir -p $(@D)
	$(COMPILE) -Ishim -c -o $@ $<

# What both halves use is built once, as the shim needs it. Its objects also hold plain code, for the
# command's link.
LIB_SOURCES := $(call sources,lib)
LIB_OBJECTS := $(call objects,lib,$(LIB_SOURCES))
LIB := $(BUILD)/libcommon.a

$(BUILD)/objects/lib/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(SHIM_FLAGS) $(SHIM_LTO) $(if $(SHIM_LTO),-ffat-lto-objects) -c -o $@ $<

$(LIB): $(LIB_OBJECTS)
	$(RM) $@
	$(AR) qcs $@ $^

# Not libdl or libpthread: see lib/base/compat.h.
$(BUILD)/libcuwhy.so: $(SHIM_OBJECTS) $(LIB)
	$(CC) $(CFLAGS) $(SHIM_LTO) $(LDFLAGS) -shared -o $@ $^ \
	    -Wl,-soname,libcuwhy.so,-z,defs,-z,nodelete
	$(SAY) Built $@

# ---- The command. Its libraries are linked in, so that a copy runs on a node that lacks them.

TOOL_SOURCES := $(call sources,tools)
TOOL_OBJECTS := $(call objects,tools,$(TOOL_SOURCES))
ARCHIVES := jansson dw elf z lzma bz2 zstd iberty ncursesw tinfo stdc++
STATIC_LIBRARIES := -Wl,-Bstatic $(ARCHIVES:%=-l%) -Wl,-Bdynamic -static-libgcc -ldl -pthread
# Some distributions have only the shared ones. The compiler prints a bare name for what it lacks.
lacks_archives = $(filter lib%,$(foreach name,$(ARCHIVES),$(shell $(CC) -print-file-name=lib$(name).a)))
SHARED_LIBRARIES := -ljansson -ldw -lelf -lz -liberty -lncursesw -ltinfo -lstdc++ -ldl -pthread
TOOL_LIBRARIES ?= $(if $(lacks_archives),$(SHARED_LIBRARIES),$(STATIC_LIBRARIES))

$(BUILD)/objects/tools/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -Itools -c -o $@ $<

LINK = $(CC) $(CFLAGS) -fno-lto $(LDFLAGS)

$(BUILD)/cuwhy: $(TOOL_OBJECTS) $(LIB)
	$(LINK) -o $@ $^ $(TOOL_LIBRARIES)
	$(SAY) Built $@

include tools/views/html/html.mk packaging/dist.mk

# ---- Tests

include tests/sim/sim.mk
include tests/scenarios/scenarios.mk
include tests/tests.mk
include $(filter-out tests/sim/% %/scenarios.mk,$(wildcard tests/*/*.mk tests/*/*/*.mk))

setup:
	@packaging/setup.sh

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
