# The wheel, which carries the library.

DIST_TARGETS += dist-python

.PHONY: dist-python
dist-python: $(CPUS:%=dist-python-%)
dist-python-%: dist-build-%
	JITCORE_WHEEL_LIBRARY="$(STAGE)/$*/libjitcore.so" \
	    python3 -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$(DIST)" .
