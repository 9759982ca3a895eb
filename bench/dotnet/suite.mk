# The .NET package beside the same calls from C.

BENCH_SUITES += bench-dotnet
DOTNET_BENCH := $(BENCH)/dotnet

$(DOTNET_BENCH)/from-c: bench/dotnet/from_c.cpp include/jitcore.h | build
	@mkdir -p $(@D)
	$(CXX) $(BENCH_CXXFLAGS) $< -o $@ $(LINK_JITCORE)

.PHONY: bench-dotnet bench-dotnet-files

bench-dotnet-files: $(DOTNET_BENCH)/from-c $(BENCH)/link/inputs/tiny.o
	$(MAKE) dist-dotnet DIST="$(DOTNET_BENCH)/feed"
	packaging/dotnet/consume bench/dotnet "$(DOTNET_BENCH)/feed" "$(DOTNET_BENCH)"

bench-dotnet:
	@. scripts/toolchain-paths; \
	if dotnet --version 2>/dev/null | grep -q '^8\.'; then \
		$(MAKE) --no-print-directory -s bench-dotnet-files && \
		dotnet $(DOTNET_BENCH)/out/Bench.dll $(DOTNET_BENCH)/from-c $(BENCH)/link/inputs/tiny.o; \
	else echo "bench-dotnet: skipped; run scripts/install-toolchains dotnet"; fi
