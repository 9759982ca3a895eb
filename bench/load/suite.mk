# Loading the library and creating an engine, beside loading libLLVM.

BENCH_SUITES += bench-load

$(BENCH)/load: bench/load/load.c
	@mkdir -p $(@D)
	$(CC) -O2 $(WARNINGS) $< -o $@

.PHONY: bench-load
bench-load: build $(BENCH)/load
	@$(BENCH)/load $(RELEASE)/libjitcore.so libLLVM-22.so
