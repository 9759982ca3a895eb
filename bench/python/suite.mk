# The Python package beside llvmlite and tinygrad, and its features beside C. ARGS=--help lists the measures.

BENCH_SUITES += bench-python bench-python-features

# $(call bench_python,SCRIPT AND ARGUMENTS)
bench_python = . scripts/toolchain-paths; \
	if command -v jitcore-python >/dev/null; then \
		JITCORE_LIBRARY=$(RELEASE)/libjitcore.so PYTHONPATH=bindings/python jitcore-python bench/python/$(1) $(ARGS); \
	else echo "$@: skipped; run scripts/install-toolchains python"; fi

$(BENCH)/python/in_c.so: bench/python/in_c.c include/jitcore.h | build
	@mkdir -p $(@D)
	$(CC) -O2 -shared -fPIC -Wl,-Bsymbolic $(WARNINGS) $< -o $@ $(LINK_JITCORE)

.PHONY: bench-python bench-python-features
bench-python: build
	@$(call bench_python,main.py)

bench-python-features: $(BENCH)/python/in_c.so
	@$(call bench_python,features.py $<)
