// Package install keeps pinned Terraform and OpenTofu binaries, and the
// providers they run, in a directory that repairs itself.
//
// Nothing is handed out that has not been verified. A file that is damaged
// later is set aside and fetched again; if that cannot be done, the error says
// which file it is and what is wrong with it.
//
// Binaries live in Dir/bin and providers in Dir/providers. Any number of
// processes can share them. Once filled, both work read-only and for any user.
package install
