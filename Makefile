# `make demo` and `make test` need only Rust and a C/C++ compiler. scripts/install-toolchains adds the rest.

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
RELEASE := $(TARGET)/release
WARNINGS := -Wall -Wextra -Werror
CFLAGS ?= -O2 -g
LINK_JITCORE := -Iinclude -L$(RELEASE) -ljitcore -Wl,-rpath,$(RELEASE)

.PHONY: build demo example test lint header clean

build:
	cargo build --release

# The built-in compiler makes only x86-64 code.
demo:
	@$(MAKE) --no-print-directory example NAME=demo
	@[ "$$(uname -m)" != x86_64 ] || $(MAKE) --no-print-directory example NAME=ir

# Each example's arguments, which are built first.
EXAMPLES := $(TARGET)/examples-c
ARGUMENTS_demo := $(EXAMPLES)/guests/demo.o
ARGUMENTS_sqlite = $(shell $(CC) -print-file-name=libsqlite3.a)

include $(wildcard examples-c/*.mk)

example: $(EXAMPLES)/$(or $(NAME),demo) $(ARGUMENTS_$(or $(NAME),demo))
	$^

$(EXAMPLES)/guests/%.o: examples-c/guests/%.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(WARNINGS) -c $< -o $@

$(EXAMPLES)/%: examples-c/%.c build
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(WARNINGS) $< -o $@ $(LINK_JITCORE)

test:
	scripts/test

lint:
	scripts/lint

# cbindgen reads only crates/capi, so nothing else can leak into the header.
HEADER ?= include/jitcore.h
header:
	copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && cp -r crates/capi/src/. "$$copy" && \
	find "$$copy" -name '*.rs' -exec sed -E -i -f crates/capi/c-types.sed {} + && \
	cbindgen --quiet --config cbindgen.toml --output $(HEADER) "$$copy/lib.rs"

clean:
	cargo clean

include bench/bench.mk packaging/dist.mk $(filter-out %/dist.mk,$(wildcard packaging/*.mk))
