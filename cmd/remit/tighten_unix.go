//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives a new file the owner and group of the one that it replaces,
// by which a gateway may be allowed to read it.
func keepOwner(f *os.File, old fs.FileInfo) error {
	owner := old.Sys().(*syscall.Stat_t)
	if err := f.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
		return fmt.Errorf("cannot keep the owner of %s; run this as that user, or leave out --write and apply the patch: %w", old.Name(), err)
	}
	return nil
}
