# `make && make install` is plain PGXS. docs/development.md describes the other targets.

PG_CONFIG ?= pg_config

DEVELOPER_GOALS = demo psql test unit regress accept pytest targets fuzz generate soak packages bench lint format

# These goals install the server's headers first, so they must not require PGXS.
ifneq ($(filter $(DEVELOPER_GOALS),$(MAKECMDGOALS)),)
include tools/developer.mk
else ifeq ($(MAKECMDGOALS),dist)
.PHONY: dist
dist:
	@tools/build-archive
else

EXTENSION = pg_clustering
VERSION_OF_EXTENSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" extension.control)

# Each sanitizer has its own object directory.
OUT = build$(if $(SANITIZE),/$(SANITIZE))
address_CHECKS = -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all \
	-fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS -DPGC_CHECK_BOUNDS
fuzzer_CHECKS = $(address_CHECKS) -fsanitize=fuzzer-no-link
thread_CHECKS = -fsanitize=thread
CHECKS = $(if $(SANITIZE),-O1 $(or $($(SANITIZE)_CHECKS),$(error SANITIZE must be address or thread)))

find_sources = $(sort $(shell find $(1) -name '*.cpp' 2>/dev/null))

# Most of a file's compile time goes to the standard library's headers and templates, so the files of a directory
# are compiled as one translation unit, and file-local names must be unique within it. A file of Highway kernels
# includes itself once per instruction set, so it is compiled separately.
KERNEL_SOURCES := $(sort $(shell grep -rl --include='*.cpp' '<hwy/foreach_target.h>' src))
UNITY_INPUTS := $(filter-out $(KERNEL_SOURCES),$(call find_sources,src))
UNITY_SOURCES := $(patsubst %,build/%unity.cpp,$(sort $(dir $(UNITY_INPUTS))))
UNITY_OBJS := $(UNITY_SOURCES:build/%.cpp=$(OUT)/%.o)

LIBRARY_OBJS := $(UNITY_OBJS) $(KERNEL_SOURCES:%.cpp=$(OUT)/%.o)
SERVER_OBJS := $(filter $(OUT)/src/pg/%,$(LIBRARY_OBJS))
CORE_OBJS := $(filter-out $(SERVER_OBJS),$(LIBRARY_OBJS))
UNIT_OBJS := $(patsubst %.cpp,$(OUT)/%.o,$(call find_sources,test/unit))
FUZZ_OBJS := $(patsubst %.cpp,$(OUT)/%.o,$(call find_sources,test/fuzz))
CORE_LIBS = $(CHECKS) -lhwy_contrib -lhwy -pthread

# Both scripts end with the same definitions. docs/development.md describes how to change them.
script_parts = $(sort $(wildcard sql/extension/$(1)/*.sql))
CREATE_SCRIPT = build/$(EXTENSION)--$(VERSION_OF_EXTENSION).sql
INSTALL_PARTS := sql/extension/preamble.sql $(call script_parts,install) $(call script_parts,definitions)
UPGRADE_SCRIPT = build/$(EXTENSION)--0.1.0--$(VERSION_OF_EXTENSION).sql
UPGRADE_PARTS := sql/extension/preamble.sql sql/extension/upgrade/extend_signature.sql \
	$(call script_parts,upgrade/0.1.0) sql/extension/upgrade/cleanup.sql $(call script_parts,definitions)

MODULE_big = $(EXTENSION)
OBJS = $(SERVER_OBJS) $(CORE_OBJS)
# The server has already loaded the distribution's libstdc++ through ICU, and that may be older than the compiler's.
# So it is linked statically, except with sanitizers, whose interceptors require the shared library.
SHLIB_LINK = $(CORE_LIBS) $(if $(SANITIZE),,-static-libstdc++) -Wl,--version-script=src/pg/exports.map
DATA_built = $(CREATE_SCRIPT) $(UPGRADE_SCRIPT)
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OUTPUT = build/regress
REGRESS_OPTS = --load-extension=$(EXTENSION) --encoding=UTF8 --no-locale --outputdir=$(REGRESS_OUTPUT)
EXTRA_CLEAN = build $(EXTENSION).control

# PGXS would build bitcode without our flags.
override with_llvm = no

# PGXS sets CXX to the compiler that built the server, which may not be installed.
CHOSEN_CXX := $(CXX)
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error "$(PG_CONFIG)" leads to no PGXS: install the server's development package, or run "make demo")
endif
include $(PGXS)
CXX = $(CHOSEN_CXX)
COMPILER = $(CXX)

ifeq ($(shell test $(MAJORVERSION) -ge 15 && echo supported),)
$(error PostgreSQL 15 or later is needed, and "$(PG_CONFIG)" belongs to $(MAJORVERSION))
endif

# Clang is for lint and fuzzing, and requires the libstdc++ of GCC 16.
COMPILER_TEST = defined __clang__ ? __clang_major__ >= 22 && _GLIBCXX_RELEASE >= 16 : __GNUC__ >= 16
ifneq ($(MAKECMDGOALS),clean)
ifeq ($(shell printf '\043include <version>\n\043if $(COMPILER_TEST)\nsupported_compiler\n\043endif\n' | \
	$(CXX) -E -P -x c++ - 2>/dev/null | grep supported_compiler),)
$(error GCC 16 or later is required for C++23, but "$(CXX)" is $(or $(shell $(CXX) --version 2>/dev/null | head -1),not \
	installed). Name one with CXX=, as in CXX=g++-16; docs/installing.md says where to get it)
endif
endif

EIGEN_INCLUDE ?= /usr/include/eigen3

# A multiply and an add are fused only explicitly, so results do not depend on inlining.
COMMON_FLAGS = -std=c++23 -O3 -g1 -fPIC -pthread -ffp-contract=off -fno-math-errno \
	-fvisibility=hidden -fvisibility-inlines-hidden -Wall -Wextra $(if $(filter 1,$(WERROR)),-Werror) \
	-Isrc -isystem $(EIGEN_INCLUDE) $(CHECKS)
core_FLAGS = $(COMMON_FLAGS) $(PG_CXXFLAGS)
# Only src/pg/ can see the server's headers, whose macros assume these two flags.
server_FLAGS = $(COMMON_FLAGS) -fno-strict-aliasing -fwrapv -isystem $(includedir_server) \
	-idirafter build/fallback $(PG_CXXFLAGS)
unit_FLAGS = $(COMMON_FLAGS) -Itest/unit -O1 $(PG_CXXFLAGS)

$(CORE_OBJS): PART = core
$(SERVER_OBJS): PART = server
$(UNIT_OBJS) $(FUZZ_OBJS): PART = unit
$(CORE_OBJS): $(OUT)/core.stamp
$(SERVER_OBJS): $(OUT)/server.stamp | build/fallback/xlocale.h
$(UNIT_OBJS) $(FUZZ_OBJS): $(OUT)/unit.stamp

compile_object = mkdir -p $(@D) && $(CXX_LAUNCHER) $(CXX) $($(PART)_FLAGS) -MMD -MP -c $< -o $@
# Writes the words of $(1) to the target in the printf format $(2), unless its content would not change.
update_file = mkdir -p $(@D) && { printf '$(2)' $(1) | cmp -s - $@ || printf '$(2)' $(1) >$@; }

$(OUT)/%.o: %.cpp
	$(compile_object)

$(UNITY_OBJS): $(OUT)/%.o: build/%.cpp
	$(compile_object)

$(UNITY_SOURCES): build/src/%/unity.cpp: FORCE
	@$(call update_file,$(patsubst src/%,%,$(filter $(wildcard src/$*/*.cpp),$(UNITY_INPUTS))),\043include "%s"\n)

# A server built against an old glibc, as conda-forge's is, includes xlocale.h, which glibc has since removed.
build/fallback/xlocale.h:
	@mkdir -p $(@D)
	echo '#include <locale.h>' >$@

$(shlib): build/library.stamp src/pg/exports.map

$(OUT)/unit_tests: $(UNIT_OBJS) $(CORE_OBJS) $(OUT)/unit_tests.stamp
	$(CXX) $(filter %.o,$^) $(PG_LDFLAGS) -lrapidcheck -lgmock -lgtest_main -lgtest $(CORE_LIBS) -o $@

$(OUT)/fuzz_input: $(FUZZ_OBJS) $(CORE_OBJS)
	$(CXX) $^ $(PG_LDFLAGS) $(CORE_LIBS) -fsanitize=fuzzer -o $@

build/vector_target.so: test/targets/vector_target.cpp src/runtime/simd.h build/unit.stamp
	$(CXX) $(unit_FLAGS) -shared $< $(PG_LDFLAGS) -static-libstdc++ -lhwy -o $@

deb: all
	@PG_CONFIG='$(PG_CONFIG)' tools/build-deb

$(CREATE_SCRIPT): $(INSTALL_PARTS)
$(UPGRADE_SCRIPT): $(UPGRADE_PARTS)
$(DATA_built): build/script.stamp
	awk 1 $(filter %.sql,$^) >$@

$(EXTENSION).control: extension.control
	cp $< $@

# A stamp file is rewritten only when its content changes, so new flags or a deleted source rebuild what they affect.
core_STAMP = $(CXX) $(core_FLAGS)
server_STAMP = $(CXX) $(server_FLAGS)
unit_STAMP = $(CXX) $(unit_FLAGS)
library_STAMP = $(OBJS) $(PG_LDFLAGS)
unit_tests_STAMP = $(UNIT_OBJS) $(CORE_OBJS) $(PG_LDFLAGS)
script_STAMP = $(INSTALL_PARTS) $(UPGRADE_PARTS)

build/%.stamp: FORCE
	@$(call update_file,'$(strip $($(*F)_STAMP))',%s\n)

# For clang-tidy: print-core-flags, print-server-flags, print-unit-flags.
print-%-flags: FORCE
	@echo '$($*_FLAGS)'

unity-sources: $(UNITY_SOURCES)

.PHONY: FORCE deb unity-sources

-include $(OBJS:.o=.d) $(UNIT_OBJS:.o=.d) $(FUZZ_OBJS:.o=.d)

endif
