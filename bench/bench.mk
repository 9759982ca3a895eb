# `make bench` runs every suite. A suite is a directory whose suite.mk adds its target to BENCH_SUITES.

BENCH := $(TARGET)/bench
BENCH_CXXFLAGS := -std=c++17 -O2 $(WARNINGS) -Ibench -MMD -MP
BENCH_SUITES :=

include $(wildcard bench/*/suite.mk)

# One suite at a time even under -j, or they would disturb each other's timings.
.PHONY: bench
bench:
	@set -e; for suite in $(BENCH_SUITES); do $(MAKE) --no-print-directory $$suite; done
