# The front of the CMake build. `make` gives build/pixhound; `make help` lists the rest.

BUILD ?= build
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
CMAKE_OPTIONS ?=

.PHONY: all configure clean help lint

all: configure ## Build the library and build/pixhound
	cmake --build $(BUILD) --parallel $(JOBS)

configure:
	@cmake -S . -B $(BUILD) --log-level=WARNING -DPIXHOUND_CLI=ON $(CMAKE_OPTIONS)

lint: ## Run clang-format, clang-tidy, ruff and mypy; FILES=... narrows them
	BUILD=$(BUILD) JOBS=$(JOBS) scripts/lint $(FILES)

clean: ## Remove what was built
	rm -rf $(BUILD)

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 12
