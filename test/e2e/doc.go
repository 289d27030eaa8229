// Package e2e tests the engine with real binaries, providers and servers.
package e2e
