//go:build !windows

package dirlink

func orJunction(symlinkErr error, _, _ string) error { return symlinkErr }
