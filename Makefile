# Each target sets up what it needs in a virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
BUILD_INPUTS := pyproject.toml setup.py $(addprefix tvmlite/runtime/_,flags.py installed.py machine.py) \
	$(wildcard tvmlite/_kernels/*.pyx tvmlite/_kernels/*.pxd tvmlite/_kernels/*.h)

.PHONY: demo test thorough lint coeffs docs notebooks bench fuzz sanitize clang packaging
.PRECIOUS: $(VENV)/.installed-%

demo: $(VENV)/.installed-core
	"$(BIN)/tvmlite" demo

test: $(VENV)/.installed-test
	"$(BIN)/pytest" -n 2 --dist loadfile $(PYTEST_FLAGS)

thorough: $(VENV)/.installed-test
	"$(BIN)/pytest" -n 2 -m thorough $(PYTEST_FLAGS)

lint: $(VENV)/.installed-test
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	PATH="$(BIN):$$PATH" cython-lint tvmlite/*/*.pyx tvmlite/_kernels/*.pxd
	"$(BIN)/mypy"

coeffs: $(VENV)/.installed-core
	"$(BIN)/tvmlite" coeffs regenerate --check
	"$(BIN)/tvmlite" coeffs check
	"$(BIN)/tvmlite" coeffs sweep --stride 1009 --check

docs: $(VENV)/.installed-docs
	"$(BIN)/mkdocs" build --quiet
	@echo "Its search needs a server: python3 -m http.server -b 127.0.0.1 -d build/site"

notebooks: $(VENV)/.installed-notebooks
	"$(BIN)/python" docs/site/notebooks.py $(TUTORIALS)

bench: $(VENV)/.installed-bench
	"$(BIN)/python" -m benchmarks $(NAMES) $(if $(COMMIT),--commit $(COMMIT))

MINUTES ?= 10
SEED ?= 1
FUZZERS ?= graphs onnx text schedules
fuzz: $(VENV)/.installed-test
	status=0; for each in $(FUZZERS); do \
		"$(BIN)/python" tests/random_$$each.py --seed $(SEED) --minutes $(MINUTES) || status=1; \
	done; exit $$status

# The kernels' tests, on a copy of the tree that is built with other flags: $(call elsewhere,BUILD_ENV,RUN_ENV)
KERNEL_TESTS ?= tests/backend tests/loops tests/approx/test_fastmath.py tests/approx/test_math_in_programs.py \
	tests/core/test_runtime.py tests/core/test_state.py \
	tests/onnx_import/test_exported_operators.py tests/onnx_import/test_onnx_quantised.py
SCHEDULES ?= 300
define elsewhere
	rm -rf build/$@ && mkdir -p build/$@
	git ls-files -z | xargs -0 tar -c | tar -x -C build/$@
	cd build/$@ && export PYTHONPATH="$$PWD" TVMLITE_CACHE_DIR="$$PWD/cache" $(1) \
		&& "$(BIN)/python" setup.py -q build_ext --inplace \
		&& $(2) "$(BIN)/python" -m pytest -n 2 --dist loadfile --capture=sys $(KERNEL_TESTS) \
		&& $(2) "$(BIN)/python" tests/random_schedules.py --compile --count $(SCHEDULES)
endef

sanitize: $(VENV)/.installed-test
	$(call elsewhere,CC=gcc CFLAGS="-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all",\
		ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)")

clang: $(VENV)/.installed-test
	$(call elsewhere,CC=clang)

packaging:
	PYTHON="$(PYTHON)" bash tests/check_packaging.sh $(ROUTES)

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tvmlite needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

EXTRAS_test := [test,lint,docs]
EXTRAS_docs := [docs]
EXTRAS_notebooks := [notebooks]
EXTRAS_bench := [bench]
$(VENV)/.installed-%: $(BUILD_INPUTS) | $(VENV)/pyvenv.cfg
	"$(BIN)/python" -m pip install --quiet --editable ".$(EXTRAS_$*)"
	touch $@ $(VENV)/.installed-core $(if $(filter test,$*),$(VENV)/.installed-docs)
