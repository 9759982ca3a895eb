# `make dist` writes every package into $(DIST), for each of $(CPUS). Each packaging/*.mk appends its target to
# DIST_TARGETS. See docs/install.md.

DIST ?= dist
CPUS ?= $(shell uname -m)
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

# dist-build-CPU fills $(STAGE)/CPU, from which all of that CPU's packages are made.
STAGE := $(TARGET)/dist

.PHONY: dist

# A recipe is expanded after every file has been read, and a list of prerequisites is not.
dist:
	@$(MAKE) --no-print-directory $(DIST_TARGETS)

dist-build-%:
	packaging/portable/run $* packaging/build "$(STAGE)/$*"
