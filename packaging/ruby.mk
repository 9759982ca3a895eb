# The gem, which carries the library; and the extension alone, for tests and benchmarks. See docs/ruby.md.

DIST_TARGETS += dist-ruby
GEM_STAGE = $(STAGE)/$*/gem

.PHONY: dist-ruby
dist-ruby: $(CPUS:%=dist-ruby-%)
dist-ruby-%: dist-build-%
	rm -rf "$(GEM_STAGE)"
	mkdir -p "$(GEM_STAGE)" "$(DIST)"
	cp -r $(addprefix bindings/ruby/,examples ext lib jitcore.gemspec) "$(GEM_STAGE)"
	install -D -m 644 include/jitcore.h "$(GEM_STAGE)/ext/jitcore/vendor/jitcore.h"
	cp "$(STAGE)/$*/libjitcore.so" "$(GEM_STAGE)/ext/jitcore/vendor/libjitcore.so.0"
	cd "$(GEM_STAGE)" && JITCORE_VERSION=$(VERSION) JITCORE_CPU=$* JITCORE_GLIBC=$$(cat ../glibc) \
	    gem build --silent jitcore.gemspec
	mv "$(GEM_STAGE)"/*.gem "$(DIST)"

# ruby-extension-PROFILE builds against that profile's library. Use it with `ruby -I $(TARGET)/PROFILE/ruby`.
# Each version of Ruby needs a RUBY_FOLDER of its own.
RUBY_FOLDER ?= ruby
ruby-extension-%:
	@mkdir -p "$(TARGET)/$*/$(RUBY_FOLDER)/jitcore"
	@cd "$(TARGET)/$*/$(RUBY_FOLDER)/jitcore" && ln -sf ../../libjitcore.so libjitcore.so.0 \
	    && ruby "$(CURDIR)/bindings/ruby/ext/jitcore/extconf.rb" --enable-werror --with-jitcore-lib=. \
	        --with-jitcore-include="$(CURDIR)/include" >/dev/null \
	    && $(MAKE) --silent >/dev/null
