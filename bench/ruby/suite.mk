# The gem beside the same calls from C, in one process.

BENCH_SUITES += bench-ruby
RUBY_BENCH := $(BENCH)/ruby

$(RUBY_BENCH)/%.o: bench/workloads/%.c
	@mkdir -p $(@D)
	$(CC) -O2 -fPIC $(WARNINGS) -c $< -o $@

$(RUBY_BENCH)/from_c.so: bench/ruby/from_c.c include/jitcore.h
	@mkdir -p $(@D)
	$(CC) -O2 -fPIC -shared $(WARNINGS) $< -o $@ $(LINK_JITCORE)

.PHONY: bench-ruby
bench-ruby: build
	@if ruby -e 'require "mkmf"' 2>/dev/null; then \
		$(MAKE) --no-print-directory -s ruby-extension-release $(RUBY_BENCH)/from_c.so $(RUBY_BENCH)/tiny.o && \
		ruby -w -I$(RELEASE)/ruby -Ibindings/ruby/lib bench/ruby/main.rb $(RUBY_BENCH); \
	else echo "bench-ruby: skipped; run scripts/install-toolchains ruby"; fi
