#!/usr/bin/env bash
# Installs the real programs that the tests run into a cache.
#
#   scripts/tools.sh DIR [test|large|lint]...
set -euo pipefail

tools=$1
shift
mkdir -p "$tools"

# conda NAME ARG... installs packages under $tools/NAME. The stamp is written
# last and holds the arguments, so a broken-off or outdated install is redone.
conda() {
	local prefix=$tools/$1
	shift
	[ "$(cat "$prefix/.stamp" 2>/dev/null)" = "$*" ] && return
	echo "installing ${*//--no-deps/}" >&2
	rm -rf "$prefix"
	micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
	echo "$*" >"$prefix/.stamp"
}

install_test() {
	for version in 1.5.7 1.9.8 1.14.9 1.15.5; do
		conda "terraform-$version" --no-deps "terraform=$version"
	done
	for version in 1.9.1 1.11.5; do
		conda "opentofu-$version" --no-deps "opentofu=$version"
	done
	conda providers --no-deps terraform-provider-random=3.9.0 terraform-provider-null=3.3.0 \
		terraform-provider-local=2.9.0 terraform-provider-external=2.4.0 terraform-provider-tls=4.3.0
	conda kubernetes-provider --no-deps terraform-provider-kubernetes=3.1.0
	conda servers postgresql=18.6 consul=1.7.3 seaweedfs=4.18 kubernetes-server=1.34.3 etcd=3.4.16
}

install_large() {
	conda large-providers --no-deps terraform-provider-aws=6.46.0 terraform-provider-azurerm=4.74.0
	conda moto moto=5.1.22 flask flask-cors
}

install_lint() {
	conda lint --no-deps golangci-lint=2.12.2
}

if ! command -v micromamba >/dev/null; then
	echo "micromamba is not installed: getting Terraform with tfsafe; suites that need more are skipped" >&2
	binary=$(go run ./cmd/tfsafe install --version 1.14.9 --dir "$tools/tfsafe")
	mkdir -p "$tools/terraform-1.14.9/bin"
	ln -sf "$binary" "$tools/terraform-1.14.9/bin/"
	exit
fi

for group in "$@"; do
	"install_$group"
done
