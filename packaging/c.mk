# The C library, its header, its pkg-config and CMake files, and the command. See docs/install.md.

PREFIX ?= /usr/local
# Below PREFIX.
LIBDIR ?= lib

DIST_TARGETS += dist-c
C_PACKAGE = jitcore-$(VERSION)-linux-$(shell uname -m)

.PHONY: install dist-c

install: build
	packaging/c/install "$(RELEASE)" $(VERSION) "$(DESTDIR)" "$(PREFIX)" "$(LIBDIR)"

dist-c: build
	rm -rf "$(TARGET)/dist-c"
	packaging/c/install "$(RELEASE)" $(VERSION) "" "$(TARGET)/dist-c/$(C_PACKAGE)" lib
	cd "$(TARGET)/dist-c/$(C_PACKAGE)" && strip bin/jitcore lib/libjitcore.so.$(VERSION) \
	    && strip --strip-debug lib/libjitcore.a \
	    && strip --wildcard --keep-symbol='__jit_debug_*' lib/libjitcore_orc.so
	mkdir -p "$(DIST)"
	tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner \
	    --file "$(DIST)/$(C_PACKAGE).tar.gz" --directory "$(TARGET)/dist-c" $(C_PACKAGE)
