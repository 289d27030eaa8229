#!/usr/bin/env bash
# Installs the real programs that the tests run into a cache.
#
#   scripts/tools.sh DIR [test|large|lint]...
set -euo pipefail

tools=$1
shift
mkdir -p "$tools"

# once INSTALLER NAME ARG... installs packages under $tools/NAME. The stamp is written
# last and holds the arguments, so a broken-off or outdated install is redone.
once() {
	local installer=$1 prefix=$tools/$2
	shift 2
	[ "$(cat "$prefix/.stamp" 2>/dev/null)" = "$*" ] && return
	echo "installing ${*//--no-deps/}" >&2
	rm -rf "$prefix"
	"$installer" "$prefix" "$@" >&2
	echo "$*" >"$prefix/.stamp"
}

from_conda() { micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@"; }
from_npm() { npm install --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error --prefix "$@"; }
from_go() { GOBIN=$1/bin go install -gcflags='all=-N -l -dwarf=false' "$2"; }

conda() { once from_conda "$@"; }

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
	conda packers rsync=3.4.4 zip=3.0
	conda servers postgresql=18.6 consul=1.7.3 seaweedfs=4.18 kubernetes-server=1.34.3 etcd=3.4.16
	if command -v npm >/dev/null; then
		once from_npm emulators azurite@3.37.0 dynalite@4.0.0
	else
		echo "npm is not installed: the tests of azurerm and of DynamoDB are skipped" >&2
	fi
}

install_large() {
	conda large-providers --no-deps terraform-provider-aws=6.46.0 terraform-provider-azurerm=4.74.0
	conda moto moto=5.1.22 flask flask-cors
	once from_go fake-gcs-server github.com/fsouza/fake-gcs-server@v1.56.1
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
