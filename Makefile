# Short cuts around CMake that first install what is missing. See docs/install.md.

BUILD = build
CMAKE_FLAGS =
JOBS = $(shell nproc)

CONFIGURE = cmake -B $(BUILD) $(CMAKE_FLAGS)
COMPILE = cmake --build $(BUILD) --parallel $(JOBS)
MAKEFLAGS += --no-print-directory

.PHONY: kband demo test package deb lint
.NOTPARALLEL:

kband:
	@scripts/setup
	$(CONFIGURE)
	$(COMPILE) --target kband

demo: kband
	$(BUILD)/kband optimize --budget 20

test:
	@scripts/setup test
	$(CONFIGURE)
	$(COMPILE)
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error
	KBAND="$(abspath $(BUILD))/kband" .deps/venv/bin/python -m pytest

package: kband
	cd $(BUILD) && cpack

deb: kband
	@scripts/setup deb
	cd $(BUILD) && cpack -G DEB

lint:
	@scripts/setup lint
	$(CONFIGURE)
	scripts/lint $(BUILD)
