# `jitcore diff` and `jitcore disasm` beside llvm-objdump and diff, on inputs of many shapes and at ten times each.

BENCH_SUITES += bench-diff
DIFF_BENCH := $(BENCH)/diff
DIFF_OBJDUMP ?= llvm-objdump-22
DIFF_CRYPTO := $(wildcard $(filter /%,$(shell $(CC) -print-file-name=libcrypto.a)))
DIFF_SHAPES := $(if $(filter x86_64,$(shell uname -m)),huge-0 huge-1 alike-0 alike-1)
DIFF_SIDES := O1 O2 O2-copy $(if $(DIFF_CRYPTO),crypto crypto-copy) cxx rust shared $(DIFF_SHAPES)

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

$(DIFF_BENCH)/cxx/lib.a:
	install -D -m 644 "$$($(CXX) -print-file-name=libstdc++.a)" $@

$(DIFF_BENCH)/rust/lib.a:
	install -D -m 644 "$$(rustc --print target-libdir)"/libstd-*.rlib $@

# Both tools go by a file's contents, so this can have the name that the others do.
$(DIFF_BENCH)/shared/lib.a:
	install -D -m 644 "$$($(CXX) -print-file-name=libstdc++.so)" $@

$(DIFF_BENCH)/shapes: bench/diff/shapes.c
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) $< -o $@

# These grow within one object. $(1) is the scale.
diff_shape = mkdir -p $(@D) && $< $(subst -, $(1) ,$*) | $(AS) -o $(@D)/shape.o && $(AR) rc $@ $(@D)/shape.o && rm $(@D)/shape.o
$(DIFF_SHAPES:%=$(DIFF_BENCH)/%/lib.a): $(DIFF_BENCH)/%/lib.a: $(DIFF_BENCH)/shapes
	$(call diff_shape,1)
$(DIFF_SHAPES:%=$(DIFF_BENCH)/%-x10/10.a): $(DIFF_BENCH)/%-x10/10.a: $(DIFF_BENCH)/shapes
	$(call diff_shape,10)

$(DIFF_BENCH)/%-x10/10.a: $(DIFF_BENCH)/%/lib.a
	@mkdir -p $(@D)
	for n in $$(seq 10); do ln -f $< $(@D)/$$n.a; done

.PHONY: bench-diff bench-diff-build
bench-diff-build: build $(DIFF_BENCH)/bench-diff $(DIFF_SIDES:%=$(DIFF_BENCH)/%/lib.a) $(DIFF_SIDES:%=$(DIFF_BENCH)/%-x10/10.a)

bench-diff: bench-diff-build
	@if command -v $(DIFF_OBJDUMP) >/dev/null; then \
		cd $(DIFF_BENCH) && JITCORE=$(RELEASE)/jitcore OBJDUMP=$(DIFF_OBJDUMP) ./bench-diff $(ARGS); \
	else echo "skipped bench-diff: needs $(DIFF_OBJDUMP)"; fi
