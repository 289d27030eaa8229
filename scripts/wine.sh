#!/usr/bin/env bash
# Runs the Windows builds of the tests under Wine, and has Terraform for Linux
# drive the Windows build of the plugins. Arguments replace the packages to
# test, and may include flags for "go test".
#
# It installs Wine and MinGW with apt if they are missing, and keeps a Wine
# prefix under TFSAFE_TOOLS.
set -euo pipefail

# "go test" starts each test binary this way. The output goes through a file, as
# Wine can leave the half-started child of a killed process holding a pipe open.
if [ "${1:-}" = --run ]; then
	shift
	log=$(mktemp)
	status=0
	wine "$@" >"$log" 2>&1 </dev/null || status=$?
	cat "$log"
	rm -f "$log"
	exit $status
fi

cd "$(dirname "$0")/.."

export TFSAFE_TOOLS=${TFSAFE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tfsafe-tools}
home=$TFSAFE_TOOLS/wine
export WINEPREFIX=$home/prefix WINEARCH=win64 WINEDEBUG=-all WINEDLLOVERRIDES='mscoree=;mshtml='
export LC_ALL=C.UTF-8 # Wine converts arguments and file names by the locale

install_packages() {
	local as_root=()
	[ "$(id -u)" = 0 ] || as_root=(sudo)
	"${as_root[@]}" apt-get update -qq
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		wine wine64 gcc-mingw-w64-x86-64-win32 >/dev/null
}

# Go needs ProcessPrng, which Wine 8 lacks.
build_random_library() {
	x86_64-w64-mingw32-gcc -shared -O2 -s -o "$1" -x c - -ladvapi32 <<-'C'
		#include <windows.h>
		#include <ntsecapi.h>
		__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *buffer, SIZE_T size) {
			for (SIZE_T done = 0; done < size; done += 65536)
				if (!RtlGenRandom(buffer + done, min(size - done, 65536))) return FALSE;
			return TRUE;
		}
	C
}

prepare_prefix() {
	rm -rf "$WINEPREFIX"
	mkdir -p "$home"
	wineboot --init >/dev/null 2>&1
	wine winecfg -v win10
	local library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
	[ -e "$library" ] || build_random_library "$library"
	wineserver --wait
	wine --version >"$WINEPREFIX/ready"
}

# Wine 8 lacks the call with which os.RemoveAll deletes. The standard library
# has a switch for older systems, which a file added to package os turns on.
write_overlay() {
	cat >"$home/removeall.go" <<-'GO'
		package os

		import "internal/syscall/windows"

		func init() { windows.TestDeleteatFallback = true }
	GO
	printf '{"Replace": {"%s/src/os/wine_windows.go": "%s/removeall.go"}}\n' "$(go env GOROOT)" "$home" >"$home/overlay.json"
}

if ! command -v wine >/dev/null || ! command -v x86_64-w64-mingw32-gcc >/dev/null; then
	install_packages
fi
[ "$(cat "$WINEPREFIX/ready" 2>/dev/null)" = "$(wine --version)" ] || prepare_prefix
write_overlay

# Starting Wine's services first keeps them from holding a test's output open.
wineserver --persistent || true # it fails if one is running
trap 'wineserver --kill || true' EXIT
wine cmd /c exit >/dev/null 2>&1 </dev/null

windows_tests() {
	# The programs under TFSAFE_TOOLS are built for Linux.
	env -u TFSAFE_TOOLS -u TFSAFE_SKIPPED GOOS=windows GOARCH=amd64 \
		go test -count=1 -vet=off -timeout 10m -overlay "$home/overlay.json" -exec "bash '$PWD/scripts/wine.sh' --run" "$@"
}

if [ $# -gt 0 ]; then
	windows_tests "$@"
	exit
fi
windows_tests ./platform ./install ./internal/sys/filelock ./internal/sys/supervise ./internal/plugin/launcher ./internal/engine/statestore
windows_tests ./internal/module/workcopy ./internal/module/inplace ./internal/module/reach
windows_tests -run 'Windows|LocalArchive|Refresh|Rewrite|Noticed' ./exec ./internal/module/source

GOOS=windows GOARCH=amd64 go build -overlay "$home/overlay.json" ./...
GOOS=windows GOARCH=amd64 go build -overlay "$home/overlay.json" -o "$home/tfsafe.exe" ./cmd/tfsafe
scripts/tools.sh "$TFSAFE_TOOLS" test
TFSAFE_WINDOWS_BUILD=$home/tfsafe.exe go test -count=1 -vet=off -tags wine -run Wine ./internal/plugin/script
