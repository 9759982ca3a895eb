# The Python package beside llvmlite and tinygrad. ARGS=--help lists the measures.

BENCH_SUITES += bench-python

.PHONY: bench-python
bench-python: build
	@. scripts/toolchain-paths; \
	if command -v jitcore-python >/dev/null; then \
		JITCORE_LIBRARY=$(RELEASE)/libjitcore.so PYTHONPATH=bindings/python jitcore-python bench/python/main.py $(ARGS); \
	else echo "$@: skipped; run scripts/install-toolchains python"; fi
