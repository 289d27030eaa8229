TFSAFE_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tfsafe-tools
export TFSAFE_TOOLS

.PHONY: test lint

# Every suite, with the real programs.
test:
	scripts/tools.sh $(TFSAFE_TOOLS) test
	scripts/test.sh

lint:
	scripts/tools.sh $(TFSAFE_TOOLS) lint
	$(TFSAFE_TOOLS)/lint/bin/golangci-lint run ./...
	go vet ./...
