package shell

import "io/fs"

// mayAccess lets every file be executed, since Windows keeps no such bit.
func mayAccess(_ string, mode fs.FileMode, letter byte) bool { return letter != 'w' || mode&0o200 != 0 }
