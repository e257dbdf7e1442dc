//go:build unix

package main

import (
	"cmp"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAReplacedPolicyKeepsItsOwnerAndMode(t *testing.T) {
	file := filepath.Join(t.TempDir(), "remit.yaml")
	if err := cmp.Or(os.WriteFile(file, []byte("old"), 0o600), os.Chmod(file, 0o400)); err != nil {
		t.Fatal(err)
	}
	if err := os.Chown(file, 17, 42); err != nil {
		t.Skip("only root can make another user's file: ", err)
	}
	if err := replaceFile(file, []byte("other"), []byte("new")); err == nil {
		t.Error("a file that had changed was replaced")
	}
	if err := replaceFile(file, []byte("old"), []byte("new")); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(file)
	if err != nil {
		t.Fatal(err)
	}
	if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 17 || owner.Gid != 42 || info.Mode() != 0o400 {
		t.Errorf("it is now %d:%d, %s", owner.Uid, owner.Gid, info.Mode())
	}
}
