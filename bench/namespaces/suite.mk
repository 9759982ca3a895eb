# Adding, calling and removing one module of a namespace, beside one of ORC's JITDylibs.

BENCH_SUITES += bench-namespaces
NAMESPACE_BENCH := $(BENCH)/namespaces
LLVM_CONFIG ?= llvm-config-22

$(NAMESPACE_BENCH)/module.o: bench/workloads/tiny.c
	@mkdir -p $(@D)
	$(CC) -O2 -fPIC $(WARNINGS) -Dentry=f0000000 -c $< -o $@

# The modules that stay linked are only code. With constants, each takes ORC two mappings, and Linux allows about 65,000.
$(NAMESPACE_BENCH)/filler.o: bench/namespaces/suite.mk
	@mkdir -p $(@D)
	echo 'long g0000000(void) { return 42; }' | $(CC) -O2 -fPIC -fno-asynchronous-unwind-tables -fno-unwind-tables -xc -c - -o $@

$(NAMESPACE_BENCH)/%.o: bench/namespaces/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(BENCH_CXXFLAGS) -Iinclude -isystem $$($(LLVM_CONFIG) --includedir) -c $< -o $@

$(NAMESPACE_BENCH)/bench-namespaces: $(NAMESPACE_BENCH)/main.o $(NAMESPACE_BENCH)/orc.o | build
	$(CXX) $^ -o $@ $(LINK_JITCORE) $$($(LLVM_CONFIG) --ldflags --libs) -Wl,-rpath,$$($(LLVM_CONFIG) --libdir)

-include $(wildcard $(NAMESPACE_BENCH)/*.d)

.PHONY: bench-namespaces
bench-namespaces: $(addprefix $(NAMESPACE_BENCH)/,bench-namespaces module.o filler.o) | build
	@$^ $(BENCH)/namespaces.tsv
