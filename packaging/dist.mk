# `make dist` writes every package into $(DIST). Each packaging/*.mk appends its target to DIST_TARGETS.

DIST ?= dist
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

.PHONY: dist

# A recipe is expanded after every file has been read, and a list of prerequisites is not.
dist:
	@$(MAKE) --no-print-directory $(DIST_TARGETS)
