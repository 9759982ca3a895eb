# Stack-map lookups beside wasmtime-environ's, and stack walks beside libgcc's.

BENCH_SUITES += bench-stackmaps
STACKMAPS_BENCH := $(BENCH)/stackmaps
STACKMAPS_GUEST := $(if $(shell command -v llc-22),$(STACKMAPS_BENCH)/guest.o)

$(STACKMAPS_BENCH)/guest.o: bench/stackmaps/guest.ll
	@mkdir -p $(@D)
	llc-22 -O2 -relocation-model=pic -filetype=obj $< -o $@

.PHONY: bench-stackmaps
bench-stackmaps: build $(STACKMAPS_GUEST)
	@JITCORE_LIBRARY_DIR=$(RELEASE) cargo run --example bench --quiet --release --locked --manifest-path bench/stackmaps/Cargo.toml \
		--target-dir $(STACKMAPS_BENCH) -- $(STACKMAPS_GUEST)
