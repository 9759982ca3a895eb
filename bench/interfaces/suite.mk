# Every feature through every interface, beside C. ARGS=--help lists the measures.

BENCH_SUITES += bench-interfaces
INTERFACES := $(BENCH)/interfaces
INTERFACES_PYTHON = env JITCORE_LIBRARY=$(RELEASE)/libjitcore.so PYTHONPATH=$(CURDIR)/bindings/python python3
INTERFACES_HAS_RUBY = $(shell ruby -rmkmf -rfiddle -e 'print 1' 2>/dev/null)
INTERFACES_HAS_DOTNET = $(filter 8.%,$(shell . scripts/toolchain-paths; dotnet --version 2>/dev/null))

$(INTERFACES)/worker: bench/interfaces/c/worker.cpp $(wildcard bench/interfaces/c/*.h) include/jitcore.h
	@mkdir -p $(@D)
	$(CXX) $(BENCH_CXXFLAGS) $< -o $@ $(LINK_JITCORE)

# The last file that is written for each scale.
$(INTERFACES)/%/blocks.txt: bench/interfaces/inputs.py bench/interfaces/walk.ll
	$(INTERFACES_PYTHON) $< $(@D) $*

.PHONY: bench-interfaces bench-interfaces-files bench-interfaces-dotnet bench-interfaces-run

bench-interfaces-dotnet:
	$(MAKE) dist-dotnet DIST="$(INTERFACES)/dotnet/feed"
	packaging/dotnet/consume bench/interfaces/dotnet "$(INTERFACES)/dotnet/feed" "$(INTERFACES)/dotnet"

bench-interfaces-files: build
	@$(MAKE) --no-print-directory -s $(INTERFACES)/worker $(patsubst %,$(INTERFACES)/%/blocks.txt,1 100 1000) \
		$(if $(INTERFACES_HAS_RUBY),ruby-extension-release) $(if $(INTERFACES_HAS_DOTNET),bench-interfaces-dotnet)

# With no delay before counting calls, .NET reaches its optimised code within the warm-up.
bench-interfaces-run:
	@. scripts/toolchain-paths; $(INTERFACES_PYTHON) bench/interfaces/main.py $(INTERFACES) $(RELEASE)/jitcore \
		--worker C $(INTERFACES)/worker --worker Python 'python3 bench/interfaces/worker.py' \
		$(if $(INTERFACES_HAS_RUBY),--worker Ruby 'ruby -w -I$(RELEASE)/ruby -Ibindings/ruby/lib bench/interfaces/worker.rb') \
		$(if $(INTERFACES_HAS_DOTNET),--worker .NET 'env DOTNET_TC_CallCountingDelayMs=0 dotnet $(INTERFACES)/dotnet/out/Bench.dll') \
		$(ARGS)
	@$(if $(and $(INTERFACES_HAS_RUBY),$(INTERFACES_HAS_DOTNET)),:,echo "  * For the missing columns, run scripts/install-toolchains ruby dotnet.")

bench-interfaces:
	@if command -v clang-22 >/dev/null && command -v python3 >/dev/null; then \
		$(MAKE) --no-print-directory bench-interfaces-files && $(MAKE) --no-print-directory bench-interfaces-run; \
	else echo "$@: skipped; run scripts/install-toolchains python"; fi
