# PostgreSQL on libjitcore_orc.so, beside the same server on LLVM's ORC.

BENCH_SUITES += bench-postgres

.PHONY: bench-postgres
bench-postgres: build
	@if [ -e /usr/lib/postgresql/15/lib/llvmjit.so ]; then \
		PYTHONPATH=tests/orc python3 -B bench/postgres/main.py $(RELEASE)/libjitcore_orc.so $(ARGS); \
	else echo "$@: skipped; run scripts/install-toolchains orc"; fi
