# Linking, looking up and disposing, beside other in-process linkers. `make bench-link ARGS=--help` lists filters.

BENCH_SUITES += bench-link
LINK_BENCH := $(BENCH)/link
LINK_INPUTS := $(LINK_BENCH)/inputs

# The path of an installed library, or nothing.
bench_find_library = $(wildcard $(filter /%,$(shell $(CC) -print-file-name=$(1))))

# A peer whose toolchain is missing is not compiled, and the harness reports its absence.
LLVM_CONFIG ?= llvm-config-22
LINK_LLVM_INCLUDE := $(shell $(LLVM_CONFIG) --includedir 2>/dev/null)
LINK_PEERS := jitcore dlopen bare
ifneq ($(wildcard $(LINK_LLVM_INCLUDE)/llvm/ExecutionEngine),)
LINK_PEERS := orc runtime_dyld $(LINK_PEERS)
LINK_PEER_LIBRARIES += $(shell $(LLVM_CONFIG) --ldflags --libs) -Wl,-rpath,$(shell $(LLVM_CONFIG) --libdir)
$(LINK_BENCH)/peers/orc.o $(LINK_BENCH)/peers/runtime_dyld.o: BENCH_CXXFLAGS += -isystem $(LINK_LLVM_INCLUDE)
endif
ifneq ($(call bench_find_library,libtcc.a),)
LINK_PEERS += tinycc
LINK_PEER_LIBRARIES += -ltcc
endif

LINK_SOURCES := $(LINK_PEERS:%=bench/link/peers/%.cpp) $(wildcard bench/link/*.cpp bench/link/measures/*.cpp)
LINK_OBJECTS := $(LINK_SOURCES:bench/link/%.cpp=$(LINK_BENCH)/%.o)

$(LINK_BENCH)/%.o: bench/link/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(BENCH_CXXFLAGS) -Iinclude -c $< -o $@

# The inputs need libm, and -z now keeps the harness's own lazy binding out of the first link.
$(LINK_BENCH)/bench-link: $(LINK_OBJECTS)
	$(CXX) $^ -o $@ -pthread -Wl,-z,now $(LINK_JITCORE) $(LINK_PEER_LIBRARIES) -ldl -Wl,--no-as-needed -lm

-include $(LINK_OBJECTS:.o=.d)

# Each input is NAME.o, with a prelinked twin NAME.so for dlopen. Lua's archive is not position
# independent, so it can have no twin.
LINK_ARCHIVE_zlib := $(call bench_find_library,libz.a)
LINK_ARCHIVE_zstd := $(call bench_find_library,libzstd.a)
LINK_ARCHIVE_lua := $(call bench_find_library,liblua5.4.a)
LINK_ARCHIVE_sqlite := $(call bench_find_library,libsqlite3.a)
LINK_MERGED := $(foreach name,zlib zstd lua sqlite,$(if $(LINK_ARCHIVE_$(name)),$(name)))
LINK_NAMES := tiny module stdout cxx tls debug templates sections sections-10x $(LINK_MERGED)
LINK_INPUT_FILES := $(LINK_NAMES:=.o) $(filter-out lua.so,$(LINK_NAMES:=.so)) \
	$(if $(LINK_ARCHIVE_sqlite),sqlite.pic.o libsqlite3.a) members.pic.o members.a rust.a

$(LINK_INPUTS)/%.pic.o: bench/workloads/%.c
	@mkdir -p $(@D)
	$(CC) -O2 -fPIC $(WARNINGS) -c $< -o $@

# A library with a unique symbol is never unloaded, which would turn dlopen into a reference count.
$(LINK_INPUTS)/%.pic.o: bench/workloads/%.cpp
	@mkdir -p $(@D)
	$(CXX) -O2 -fPIC -fno-gnu-unique $(WARNINGS) -c $< -o $@

$(LINK_INPUTS)/debug.pic.o: bench/workloads/module.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -fPIC $(WARNINGS) -c $< -o $@

$(LINK_INPUTS)/templates.pic.o: bench/workloads/templates.cpp
	@mkdir -p $(@D)
	$(CXX) -O0 -fPIC -fno-gnu-unique $(WARNINGS) -c $< -o $@

$(LINK_INPUTS)/sections.pic.o $(LINK_INPUTS)/sections-10x.pic.o: bench/link/functions.awk
	@mkdir -p $(@D)
	awk -v count=$(if $(findstring 10x,$(@F)),5000,500) -f $< | \
		$(CC) -O1 -fPIC -ffunction-sections -fdata-sections $(WARNINGS) -x c -c - -o $@

$(LINK_INPUTS)/members.a: $(LINK_INPUTS)/member.pic.o
	@mkdir -p $@.parts
	for n in $$(seq 0 999); do \
		objcopy --redefine-sym this_step=step_$$n --redefine-sym next_step=step_$$((n + 1)) $< $@.parts/$$n.o; done
	$(AR) rcs $@ $@.parts/*.o

$(LINK_INPUTS)/rust.a: bench/workloads/rust.rs
	@mkdir -p $(@D)
	rustc --edition 2024 -O -D warnings --crate-type staticlib $< -o $@

$(patsubst %,$(LINK_INPUTS)/%.o,tiny module cxx tls debug templates sections sections-10x): %.o: %.pic.o
	cp $< $@

# RuntimeDyld finds even local symbols by name, and so confuses those of different members.
$(LINK_MERGED:%=$(LINK_INPUTS)/%.o): $(LINK_INPUTS)/%.o: $(LINK_INPUTS)/%.pic.o
	$(LD) -r -z unique-symbol $< $(LINK_ARCHIVE_$*) -o $@

$(LINK_INPUTS)/stdout.o: bench/workloads/stdout.c
	@mkdir -p $(@D)
	$(CC) -c $< -o $@

$(LINK_INPUTS)/libsqlite3.a: $(LINK_ARCHIVE_sqlite)
	@mkdir -p $(@D)
	cp $< $@

$(LINK_INPUTS)/%.so: $(LINK_INPUTS)/%.pic.o
	$(CXX) -shared -Wl,-Bsymbolic,--as-needed $< $(LINK_ARCHIVE_$*) -o $@

.PRECIOUS: $(LINK_INPUTS)/%.pic.o
.PHONY: bench-link bench-link-files

bench-link-files: $(LINK_BENCH)/bench-link $(LINK_INPUT_FILES:%=$(LINK_INPUTS)/%)
	@:

bench-link: build
	@$(MAKE) --no-print-directory -s $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) bench-link-files
	@$(LINK_BENCH)/bench-link $(ARGS)

BENCH_SUITES += bench-run
LINK_PROGRAMS := $(filter lua sqlite,$(LINK_MERGED))

.PHONY: bench-run
bench-run: build $(LINK_PROGRAMS:%=$(LINK_INPUTS)/%.o)
	@printf '\nRunning linked code (us a call)\n'
	@cd $(LINK_INPUTS) && $(CC) -O2 $(WARNINGS) -c $(CURDIR)/bench/link/repeat.c && for name in $(LINK_PROGRAMS); do \
		$(CC) repeat.o $$name.o -lm -o $$name && \
		echo "  $$name: system linker $$(./$$name), jitcore $$($(RELEASE)/jitcore run -lm repeat.o $$name.o)"; done

.PHONY: bench-chart
bench-chart:
	python3 bench/link/chart.py $(BENCH)/link.tsv > docs/link-speed.svg
