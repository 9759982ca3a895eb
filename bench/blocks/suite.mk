# Running, compiling, patching and invalidating blocks, beside a plain buffer and mprotect. ARGS is the number of rounds.

BENCH_SUITES += bench-blocks
BLOCKS_BENCH := $(BENCH)/blocks

$(BLOCKS_BENCH)/bench-blocks: bench/blocks/main.cpp include/jitcore.h
	@mkdir -p $(@D)
	$(CXX) $(BENCH_CXXFLAGS) $< -o $@ -pthread $(LINK_JITCORE)

-include $(BLOCKS_BENCH)/bench-blocks.d

.PHONY: bench-blocks
bench-blocks: build
	@$(MAKE) --no-print-directory -s $(BLOCKS_BENCH)/bench-blocks
	@$(BLOCKS_BENCH)/bench-blocks $(BENCH)/blocks.tsv $(ARGS)
