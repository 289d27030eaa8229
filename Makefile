TFSAFE_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tfsafe-tools
export TFSAFE_TOOLS

.PHONY: test test-long test-race test-wine lint cross bench bench-growth soak

# Every suite, with the real programs.
test:
	scripts/tools.sh $(TFSAFE_TOOLS) test
	scripts/test.sh

# The same with all rounds and all binaries, which takes hours.
test-long:
	scripts/tools.sh $(TFSAFE_TOOLS) test large
	TFSAFE_LONG=1 TFSAFE_TIMEOUT=4h scripts/test.sh

# The packages that start goroutines or take locks, then the engine where it is most concurrent.
test-race:
	scripts/tools.sh $(TFSAFE_TOOLS) test
	TFSAFE_TOOLS= go test -race -vet=off -short . ./exec ./platform ./internal/plugin/gateway ./internal/sys/...
	go test -race -vet=off -short -run 'TestAnyID|TestLifecycle|TestContract|TestGoroutines|OutlivesClose' ./internal/plugin/gateway ./test/e2e ./tfsafetest ./install

test-wine:
	scripts/wine.sh

# golangci-lint caches a finding under the path of the checkout that it was made in. If that one is gone,
# it cannot read the finding's nolint comment, so each checkout has a cache of its own.
lint: export GOLANGCI_LINT_CACHE = $(TFSAFE_TOOLS)/lint/cache$(CURDIR)
lint:
	scripts/tools.sh $(TFSAFE_TOOLS) lint
	go vet ./...
	$(TFSAFE_TOOLS)/lint/bin/golangci-lint run ./...
	cd examples/controller && go vet ./... && $(TFSAFE_TOOLS)/lint/bin/golangci-lint run ./...

# These only have to compile, so nothing is optimised. test-wine builds for Windows.
cross:
	GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' ./...
	GOOS=linux GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' ./internal/sys/... ./internal/fetch/pkgstore

# tfsafe against terraform-exec. Run it on a quiet machine. MODULES selects, as in MODULES='two|small'.
ROUNDS ?= 3
MODULES ?= .
bench:
	scripts/tools.sh $(TFSAFE_TOOLS) test large
	go test -run '^$$' -bench 'Compare/($(MODULES))' -benchtime $(ROUNDS)x -timeout 2h ./test/bench

# How tfsafe's own cost grows with the work.
bench-growth:
	scripts/tools.sh $(TFSAFE_TOOLS) test
	go test -run '^$$' -bench Growth -benchtime 1x -timeout 2h ./test/bench

# Quick checks of 200 deployments with drift, with the real aws provider. test-long has it too.
soak:
	scripts/tools.sh $(TFSAFE_TOOLS) test large
	TFSAFE_LONG=1 go test -run Soak -count=1 -v -timeout 2h ./test/bench
