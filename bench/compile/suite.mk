# The built-in compiler and tiering, beside LLVM. ARGS names the tables to run: compile, line, first, run or tiered.

BENCH_SUITES += bench-compile
COMPILE_BENCH := $(BENCH)/compile
COMPILE_SOURCES := $(shell . scripts/toolchain-paths && echo "$$JITCORE_TOOLCHAINS/real-sources")
COMPILE_LLVM_CONFIG ?= llvm-config-22
COMPILE_CLANG ?= clang-22
COMPILE_INCLUDES := $(addprefix -I$(COMPILE_SOURCES)/,lua-src/lua-5.4.7 libz-sys/src/zlib libsqlite3-sys/sqlite3)
COMPILE_ZLIB := $(patsubst %,$(COMPILE_SOURCES)/libz-sys/src/zlib/%.c,\
	adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil)
COMPILE_PROGRAMS := loop.O0 loop.O2 templates.O0 templates.O2 zlib.O0 zlib.O2 lua.O0 lua.O1 lua.O2 sqlite.O0 sqlite.O1
COMPILE_INPUTS := $(foreach form,ll bc,$(COMPILE_PROGRAMS:%=$(COMPILE_BENCH)/%.$(form)))

define compile_bench_level
$(COMPILE_BENCH)/%.$(1).bc: bench/compile/programs/%.c
	@mkdir -p $$(@D)
	$(COMPILE_CLANG) -$(1) -w -fPIC $(COMPILE_INCLUDES) -c -emit-llvm $$< -o $$@
$(COMPILE_BENCH)/zlib.$(1).bc: bench/compile/programs/zlib.c
	@mkdir -p $$@.parts
	cd $$@.parts && $(COMPILE_CLANG) -$(1) -w -fPIC $(COMPILE_INCLUDES) -c -emit-llvm $(CURDIR)/$$< $(COMPILE_ZLIB)
	"$$$$($(COMPILE_LLVM_CONFIG) --bindir)/llvm-link" $$@.parts/*.bc -o $$@
$(COMPILE_BENCH)/%.$(1).bc: bench/workloads/%.cpp
	@mkdir -p $$(@D)
	$(COMPILE_CLANG) -$(1) -fPIC -c -emit-llvm $$< -o $$@
endef
$(foreach level,O0 O1 O2,$(eval $(call compile_bench_level,$(level))))

$(COMPILE_BENCH)/%.ll: $(COMPILE_BENCH)/%.bc
	"$$($(COMPILE_LLVM_CONFIG) --bindir)/llvm-dis" $< -o $@

$(COMPILE_BENCH)/first: bench/compile/first.c
	@mkdir -p $(@D)
	$(CC) -O2 $(WARNINGS) $< -o $@ $(LINK_JITCORE)

$(COMPILE_BENCH)/bench-compile: bench/compile/main.cpp bench/compile/contenders.h
	@mkdir -p $(@D)
	$(CXX) $(BENCH_CXXFLAGS) -isystem "$$($(COMPILE_LLVM_CONFIG) --includedir)" $< -o $@ $(LINK_JITCORE) \
		$$($(COMPILE_LLVM_CONFIG) --ldflags --libs) -Wl,-rpath,"$$($(COMPILE_LLVM_CONFIG) --libdir)"

.PHONY: bench-compile bench-compile-build
bench-compile-build: $(COMPILE_INPUTS) $(COMPILE_BENCH)/first $(COMPILE_BENCH)/bench-compile

bench-compile: build
	@if [ "$$(uname -m)" = x86_64 ] && [ -d "$(COMPILE_SOURCES)" ] && command -v $(COMPILE_LLVM_CONFIG) >/dev/null; then \
		$(MAKE) --no-print-directory --silent bench-compile-build && \
		(cd $(COMPILE_BENCH) && PROGRAMS="$(COMPILE_PROGRAMS)" ./bench-compile $(ARGS)) && \
		$(if $(ARGS),true,$(MAKE) --no-print-directory bench-python ARGS='--only level_0' && \
			strip -o $(COMPILE_BENCH)/stripped.so $(RELEASE)/libjitcore.so && \
			echo "The stripped library has $$(stat -c %s $(COMPILE_BENCH)/stripped.so) bytes; the target is 5 MB."); \
	else echo "$@: skipped; it needs x86-64, and scripts/install-toolchains compiler"; fi
