# jitcore's MCJIT interface beside llvmlite's, alone and under Numba. ARGS=--help lists the measures.

BENCH_SUITES += bench-numba

.PHONY: bench-numba
bench-numba: build
	@. scripts/toolchain-paths; \
	if command -v jitcore-python >/dev/null; then \
		JITCORE_LIBRARY=$(RELEASE)/libjitcore.so PYTHONPATH=bindings/python jitcore-python bench/numba/main.py $(ARGS); \
	else echo "$@: skipped; run scripts/install-toolchains python"; fi
