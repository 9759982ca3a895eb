# Placing, freeing and invalidating blocks, beside asmjit's allocator and mprotect. ARGS is the number of rounds.

BENCH_SUITES += bench-blocks
BLOCKS_BENCH := $(BENCH)/blocks
BLOCKS_ASMJIT = $(wildcard $(filter /%,$(shell $(CC) -print-file-name=libasmjit.a)))

$(BLOCKS_BENCH)/bench-blocks: bench/blocks/main.cpp include/jitcore.h
	@mkdir -p $(@D)
	$(CXX) $(BENCH_CXXFLAGS) $(if $(BLOCKS_ASMJIT),-DHAVE_ASMJIT) $< -o $@ -pthread $(LINK_JITCORE) $(BLOCKS_ASMJIT)

-include $(BLOCKS_BENCH)/bench-blocks.d

.PHONY: bench-blocks
bench-blocks: build
	@$(MAKE) --no-print-directory -s $(BLOCKS_BENCH)/bench-blocks
	@$(BLOCKS_BENCH)/bench-blocks $(BENCH)/blocks.tsv $(ARGS)
