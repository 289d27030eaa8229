// Package dirlink makes links with the rights of an ordinary user.
package dirlink

import "os"

// Make links name to target, which is absolute. On Windows a user who may not make
// symbolic links gets a junction for a directory, and an error for a file.
func Make(target, name string) error { return orJunction(os.Symlink(target, name), target, name) }
