# The front of the CMake build. `make` gives build/pixhound; `make help` lists the rest.

BUILD ?= build
JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 600
export BUILD JOBS
export CMAKE_GENERATOR ?= $(if $(shell command -v ninja),Ninja,Unix Makefiles)

.PHONY: all setup check test test-gpu lint docs install fuzz soak clean help

all: ## Build the libraries and build/pixhound; CMAKE_OPTIONS=... configures
	@cmake -S . -B $(BUILD) --log-level=WARNING -DPIXHOUND_CLI=ON $(CMAKE_OPTIONS)
	@cmake --build $(BUILD) --parallel $(JOBS)

setup: ## Install the missing Debian or Ubuntu packages, and build
	scripts/setup

check: ## Build the CPU library with assertions, and run its C tests briefly; TEST=... narrows them
	@cmake -S . -B $(BUILD)/check --log-level=WARNING -DPIXHOUND_TESTS=ON -DPIXHOUND_CUDA=OFF \
		-DPIXHOUND_CLI=OFF -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1
	@cmake --build $(BUILD)/check --parallel $(JOBS)
	@PIXHOUND_TEST_EFFORT=$${PIXHOUND_TEST_EFFORT:-0.1} ctest --test-dir $(BUILD)/check \
		--output-on-failure --no-tests=error --parallel $(JOBS) -R '$(or $(TEST),.)'

test: ## Install what is missing, and run the tests
	scripts/test

test-gpu: ## On a machine with a GPU, run the tests and compute-sanitizer there
	scripts/test-gpu

lint: ## Run clang-format, clang-tidy, ruff and mypy; FILES=... narrows them
	scripts/lint $(FILES)

docs: all ## Write docs/cli.md again from the commands' tables
	$(BUILD)/pixhound help --markdown > docs/cli.md

install: all ## Install the program, libraries, header and man page under PREFIX
	cmake --install $(BUILD) --prefix $(PREFIX)

fuzz: ## Run each fuzzer, or those in FUZZERS, for FUZZ_SECONDS
	scripts/fuzz $(FUZZ_SECONDS) $(FUZZERS)

soak: ## Run the sanitizers over many more cases, on a new seed, and then the fuzzers
	PIXHOUND_TEST_EFFORT=10 PIXHOUND_TEST_SEED=$$(date +%s) .ci/run address thread
	scripts/fuzz $(FUZZ_SECONDS)

clean: ## Remove what was built
	rm -rf $(BUILD)

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 10
