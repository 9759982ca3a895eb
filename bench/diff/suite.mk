# `jitcore diff` beside llvm-objdump and diff, on archives with as much code as libcrypto.a, and ten times that.

BENCH_SUITES += bench-diff
DIFF_BENCH := $(BENCH)/diff
DIFF_OBJDUMP ?= llvm-objdump-22
DIFF_CRYPTO := $(wildcard $(filter /%,$(shell $(CC) -print-file-name=libcrypto.a)))
DIFF_SIDES := O1 O2 O2-copy $(if $(DIFF_CRYPTO),crypto crypto-copy)

$(DIFF_BENCH)/bench-diff: bench/diff/main.cpp
	@mkdir -p $(@D)
	$(CXX) $(BENCH_CXXFLAGS) $< -o $@

$(DIFF_BENCH)/workload.c: bench/diff/generate.c
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) $< -o $(@D)/generate
	$(@D)/generate >$@

# One object under a hundred names.
$(DIFF_BENCH)/O1/lib.a $(DIFF_BENCH)/O2/lib.a: $(DIFF_BENCH)/%/lib.a: $(DIFF_BENCH)/workload.c
	@mkdir -p $(@D)
	$(CC) -$* -c $< -o $(@D)/all.o
	cd $(@D) && for n in $$(seq 100); do objcopy --prefix-symbols=m$${n}_ all.o m$$n.o; done && $(AR) rc lib.a m*.o && rm *.o

$(DIFF_BENCH)/O2-copy/lib.a: $(DIFF_BENCH)/O2/lib.a
	install -D -m 644 $< $@

$(DIFF_BENCH)/crypto/lib.a $(DIFF_BENCH)/crypto-copy/lib.a: $(DIFF_CRYPTO)
	install -D -m 644 $< $@

$(DIFF_BENCH)/%-x10/10.a: $(DIFF_BENCH)/%/lib.a
	@mkdir -p $(@D)
	for n in $$(seq 10); do ln -f $< $(@D)/$$n.a; done

.PHONY: bench-diff bench-diff-build
bench-diff-build: build $(DIFF_BENCH)/bench-diff $(DIFF_SIDES:%=$(DIFF_BENCH)/%/lib.a) $(DIFF_SIDES:%=$(DIFF_BENCH)/%-x10/10.a)

bench-diff: bench-diff-build
	@if command -v $(DIFF_OBJDUMP) >/dev/null; then \
		cd $(DIFF_BENCH) && JITCORE=$(RELEASE)/jitcore OBJDUMP=$(DIFF_OBJDUMP) ./bench-diff $(ARGS); \
	else echo "skipped bench-diff: needs $(DIFF_OBJDUMP)"; fi
