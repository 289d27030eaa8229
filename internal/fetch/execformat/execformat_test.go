package execformat

import (
	"bytes"
	"debug/macho"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

func problem(content []byte, goos, goarch string) error {
	return check(bytes.NewReader(content), int64(len(content)), goos, goarch)
}

func build(t *testing.T, goos, goarch string) []byte {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("needs the Go toolchain")
	}
	dir := testenv.Dir(t, map[string]string{"main.go": "package main\nfunc main() {}"})
	cmd := exec.Command("go", "build", "-o", filepath.Join(dir, "out"), filepath.Join(dir, "main.go"))
	cmd.Env = append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	content, err := os.ReadFile(filepath.Join(dir, "out"))
	require.NoError(t, err)
	return content
}

func TestEachFormat(t *testing.T) {
	for goos, goarch := range map[string]string{"linux": "arm64", "windows": "amd64", "darwin": "arm64"} {
		t.Run(goos, func(t *testing.T) {
			content := build(t, goos, goarch)
			require.NoError(t, problem(content, goos, goarch))
			assert.EqualError(t, problem(content, "freebsd", goarch), "is for "+goos+", not freebsd")
			assert.EqualError(t, problem(content, goos, "s390x"), "is for "+goarch+", not s390x")

			random := rand.New(rand.NewPCG(1, 2))
			sizes := []int{4, 63, 200, 4096, len(content) - 4096, len(content) - 1}
			for range 50 {
				sizes = append(sizes, 4+random.IntN(len(content)-4))
			}
			for _, size := range sizes {
				assert.ErrorContains(t, problem(content[:size], goos, goarch), "is cut short", "%d of %d bytes", size, len(content))
			}
			for range 200 {
				at := random.IntN(2048)
				content[at] ^= 0xff
				if err := problem(content, goos, goarch); err != nil {
					assert.IsType(t, &Error{}, err)
				}
				content[at] ^= 0xff
			}
		})
	}
}

func TestAUniversalBinary(t *testing.T) {
	thin, fat := build(t, "darwin", "arm64"), make([]byte, 1<<14)
	_, err := binary.Encode(fat, binary.BigEndian, []uint32{macho.MagicFat, 1, uint32(macho.CpuArm64), 0, 1 << 14, uint32(len(thin)), 14})
	require.NoError(t, err)
	fat = append(fat, thin...)
	require.NoError(t, problem(fat, "darwin", "arm64"))
	assert.ErrorContains(t, problem(fat, "darwin", "amd64"), "is for arm64")
	assert.ErrorContains(t, problem(fat[:len(fat)-1], "darwin", "arm64"), "is cut short")
}

// Packagers rewrite headers in ways that the Go linker never does.
func TestRealProgramsPass(t *testing.T) {
	programs, err := filepath.Glob(filepath.Join(testenv.Mirror(t), "*", "*", "*", "*", "*", "terraform-provider-*"))
	require.NoError(t, err)
	for _, path := range append(programs, testenv.Terraform(t).Path, testenv.OpenTofu(t).Path, testenv.Server(t, "postgres")) {
		assert.NoError(t, Check(path, runtime.GOOS, runtime.GOARCH), path)
	}
}

func TestOtherFilesAreNamed(t *testing.T) {
	for content, want := range map[string]string{
		"":                             "is empty",
		"\ufeff\r\n<!doctype html>":    "is an HTML page",
		`<?xml version="1.0"?><Error>`: "is an XML document",
		`{"errors": []}`:               "is text",
		"PK\x03\x04\x00":               "is a zip archive",
		"\x00\x00\x00\x00":             "is filled with zeros",
		"#!/bin/sh\n":                  "is a script",
		"version https://git-lfs.github.com/spec/v1": "is a Git LFS pointer",
	} {
		assert.ErrorContains(t, problem([]byte(content), "linux", "amd64"), want)
	}
}
