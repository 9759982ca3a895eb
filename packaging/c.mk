# The C library, its header, its pkg-config and CMake files, and the command. See docs/install.md.

PREFIX ?= /usr/local
# Below PREFIX.
LIBDIR ?= lib

DIST_TARGETS += dist-c

.PHONY: install dist-c

install: build
	packaging/c/install "$(RELEASE)" $(VERSION) "$(DESTDIR)" "$(PREFIX)" "$(LIBDIR)"

dist-c: $(CPUS:%=dist-c-%)
dist-c-%: dist-build-%
	packaging/portable/run $* packaging/c/pack "$(STAGE)/$*/release" $(VERSION) $* "$(DIST)"
