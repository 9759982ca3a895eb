# The wheel, which carries the library.

DIST_TARGETS += dist-python

.PHONY: dist-python
dist-python:
	python3 -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir $(DIST) .
