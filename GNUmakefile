SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.PHONY: help build dist test-dist lint setup test test-full test-faults demo demo-openshift bench sweep install

export SLIPWAY_LAB_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/slipway-lab

TARGET := $(or $(CARGO_TARGET_DIR),target)
SETUP := tests/lab/scripts/setup.sh
# The lab needs root. Builds run before this, as the user.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env env "PATH=$$PATH" "HOME=$$HOME")
PLUGIN_DIR ?= $(HOME)/.terraform.d/plugins
ROUNDS ?= 3
SEED ?= 1

LINUX := $(filter Linux,$(shell uname -s))
# BUILT names a directory of executables to use in place of a build.
OPTIMISED := $(or $(BUILT),$(TARGET)/release)
BUILD := $(if $(BUILT),,build)

UPSTREAM := ../shared/upstream
CONFORMANCE := test(/(^|::)conformance::/)
SLOW := test(/(^|::)slow::/)
DIST := test(/^dist::/)
RUNNABLE := not $(DIST)$(if $(wildcard $(UPSTREAM)),, and not $(CONFORMANCE))

help: ## List the targets
	@sed -nE 's/^([a-z-]+):.*## (.*)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 16

build: ## Build the provider and its libvirt companion, optimised
	$(if $(LINUX),@$(SETUP) build)
	cargo rustc --locked --release -p terraform-provider-slipway --bin terraform-provider-slipway \
		$(if $(LINUX),-- -C target-feature=+crt-static)
	cargo build --locked --release -p slipway-libvirt

dist: $(BUILD) ## Write this platform's release files to dist/; GPG_KEY signs them
	$(if $(LINUX),@$(SETUP) dist)
	rm -rf dist
	release/package.sh "$(OPTIMISED)" dist
	release/seal.sh dist "$(GPG_KEY)"

test-dist: dist setup ## Install dist/ from a mirror with both CLIs, and build clusters with it
	cargo build --locked --workspace --all-targets
	$(AS_ROOT) cargo nextest run --locked --workspace --filterset '$(DIST)' --run-ignored all $(ARGS)

lint: ## Run rustfmt, clippy, shellcheck and actionlint
	@$(SETUP) lint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	find . \( -name target -o -name .git \) -prune -o -name '*.sh' -exec shellcheck .ci/run tests/lab/recipes/files/pause {} +
	"$$(tests/lab/scripts/artefact.sh actionlint)/actionlint" .github/workflows/*.yml

setup: ## Install and build all that the lab needs
	@$(SETUP) test hosts vms

test: SELECTION = --filterset '$(RUNNABLE) and not $(SLOW)'
test: ## Run the unit and acceptance tests; ARGS goes to nextest
test-full: SELECTION = --filterset '$(RUNNABLE)' --run-ignored all
test-full: ## The same, with the slow scenarios
# Tests wait a quarter of their time, so one more than there are cores keeps those busy.
test test-full: export NEXTEST_TEST_THREADS ?= $(shell expr "$$(nproc)" + 1)
test test-full: setup
	cargo build --locked --workspace --all-targets
	cargo test --locked --workspace --doc
ifeq ($(wildcard $(UPSTREAM)),)
	@cargo nextest list --locked --workspace --cargo-quiet --message-format oneline --filterset '$(CONFORMANCE)' \
		| sed 's|^|SKIP (no $(UPSTREAM)) |'
endif
	$(AS_ROOT) cargo nextest run --locked --workspace $(SELECTION) $(ARGS)

test-faults: ROUNDS = 2
test-faults: ## Interrupt each verb of each type with each fault; SEED=1, ROUNDS=2, SUBJECTS picks some
	@$(SETUP) test hosts vms
	cargo build --locked --workspace --all-targets
	$(AS_ROOT) $(TARGET)/debug/slipway-faults $(TARGET)/debug/terraform-provider-slipway $(SEED) $(ROUNDS) $(SUBJECTS)

demo: ## Build a two-VM cluster, show it working and destroy it; KEEP=1 leaves it up
	@$(SETUP) vms
	cargo build --locked --workspace --all-targets
	$(AS_ROOT) $(TARGET)/debug/lab demo $(if $(filter-out 0,$(KEEP)),--keep)

demo-openshift: ## Apply and destroy a compact OpenShift cluster, against a simulated installer and KubeVirt
	@$(SETUP) test hosts
	cargo build --locked --workspace --all-targets
	$(TARGET)/debug/demo-openshift

bench: $(BUILD) ## Measure the provider beside its peers, in one table; ROUNDS=3, PARTS picks some
	@$(SETUP) hosts bench dist
	cargo build --locked -p slipway-lab
	$(AS_ROOT) $(TARGET)/debug/lab bench "$(OPTIMISED)/terraform-provider-slipway" $(ROUNDS) $(PARTS)

sweep: ## Take down a kept demo, and whatever a killed run left
	@$(AS_ROOT) tests/lab/scripts/teardown.sh sweep "$(SLIPWAY_LAB_CACHE)/runs"

install: $(BUILD) ## Put the provider where `tofu init` and `terraform init` find it
	@version=$$(cargo pkgid terraform-provider-slipway | sed 's/.*[#@]//'); \
	platform=linux_$$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/'); \
	for registry in registry.opentofu.org registry.terraform.io; do \
		directory="$(PLUGIN_DIR)/$$registry/slipway/slipway/$$version/$$platform"; \
		install -D "$(OPTIMISED)/terraform-provider-slipway" "$$directory/terraform-provider-slipway_v$$version"; \
		install "$(OPTIMISED)/slipway-libvirt" "$$directory"; \
		echo "Installed in $$directory"; \
	done
	@echo "Where an earlier build was in use, delete .terraform.lock.hcl and run init again."
