SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.PHONY: help build lint setup test test-full demo demo-openshift bench sweep install

export SLIPWAY_LAB_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/slipway-lab

TARGET := $(or $(CARGO_TARGET_DIR),target)
SETUP := tests/lab/scripts/setup.sh
# The lab needs root. Builds run before this, as the user.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env env "PATH=$$PATH" "HOME=$$HOME")
PLUGIN_DIR ?= $(HOME)/.terraform.d/plugins
ROUNDS ?= 3

UPSTREAM := ../shared/upstream
CONFORMANCE := test(/(^|::)conformance::/)
SLOW := test(/(^|::)slow::/)
RUNNABLE := $(if $(wildcard $(UPSTREAM)),all(),not $(CONFORMANCE))

help: ## List the targets
	@sed -nE 's/^([a-z-]+):.*## (.*)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 16

build: ## Build the provider and its libvirt companion, optimised
	@$(SETUP) build
	cargo build --locked --release -p terraform-provider-slipway -p slipway-libvirt -p slipway-lab

lint: ## Run rustfmt, clippy and shellcheck
	@$(SETUP) lint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	find . \( -name target -o -name .git \) -prune -o -name '*.sh' -exec shellcheck .ci/run tests/lab/recipes/files/pause {} +

setup: ## Install and build all that the lab needs
	@$(SETUP) test hosts vms

test: SELECTION = --filterset '$(RUNNABLE) and not $(SLOW)'
test: ## Run the unit and acceptance tests; ARGS goes to nextest
test-full: SELECTION = --filterset '$(RUNNABLE)' --run-ignored all
test-full: ## The same, with the slow scenarios
test test-full: setup
	cargo build --locked --workspace --all-targets
	cargo test --locked --workspace --doc
ifeq ($(wildcard $(UPSTREAM)),)
	@cargo nextest list --locked --workspace --cargo-quiet --message-format oneline --filterset '$(CONFORMANCE)' \
		| sed 's|^|SKIP (no $(UPSTREAM)) |'
endif
	$(AS_ROOT) cargo nextest run --locked --workspace $(SELECTION) $(ARGS)

demo: ## Build a two-VM cluster, show it working and destroy it; KEEP=1 leaves it up
	@$(SETUP) vms
	cargo build --locked --workspace
	$(AS_ROOT) $(TARGET)/debug/lab demo $(if $(filter-out 0,$(KEEP)),--keep)

demo-openshift: ## Apply and destroy a compact OpenShift cluster, against a simulated installer and KubeVirt
	@$(SETUP) test hosts
	cargo build --locked --workspace
	$(TARGET)/debug/demo-openshift

bench: build ## Time creation, plans, a failover and an add-on, beside their peers; ROUNDS=3
	@$(SETUP) hosts bench
	$(AS_ROOT) $(TARGET)/release/lab bench $(ROUNDS) $(PARTS)

sweep: ## Take down a kept demo, and whatever a killed run left
	@$(AS_ROOT) tests/lab/scripts/teardown.sh sweep "$(SLIPWAY_LAB_CACHE)/runs"

install: build ## Put the provider where `tofu init` and `terraform init` find it
	@version=$$(cargo pkgid terraform-provider-slipway | sed 's/.*[#@]//'); \
	platform=linux_$$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/'); \
	for registry in registry.opentofu.org registry.terraform.io; do \
		directory="$(PLUGIN_DIR)/$$registry/slipway/slipway/$$version/$$platform"; \
		install -D $(TARGET)/release/terraform-provider-slipway "$$directory/terraform-provider-slipway_v$$version"; \
		install $(TARGET)/release/slipway-libvirt "$$directory"; \
		echo "Installed in $$directory"; \
	done
	@echo "Where an earlier build was in use, delete .terraform.lock.hcl and run init again."
