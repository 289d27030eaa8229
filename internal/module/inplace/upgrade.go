package inplace

import (
	"errors"
	"io/fs"
	"os"
)

const (
	modulesDir = ".terraform/modules"
	// setAsideDir has the downloaded modules from before an upgrade, until that is kept or undone.
	setAsideDir = DataDir + "/modules-before-upgrade"
)

// BeginUpgrade sets the downloaded modules aside. They come back as the call leaves, or as the
// next one enters after a kill, unless KeepUpgrade is called.
func (d *Dir) BeginUpgrade() error {
	if d.isUpgrading() {
		return nil
	}
	if err := os.MkdirAll(d.path(modulesDir), 0o755); err != nil {
		return err
	}
	return os.Rename(d.path(modulesDir), d.path(setAsideDir))
}

// KeepUpgrade gives up what BeginUpgrade has set aside. It takes one step, so that a kill brings back no remnant.
func (d *Dir) KeepUpgrade() error {
	if !d.isUpgrading() {
		return nil
	}
	discarded := d.path(setAsideDir + ".discarded")
	if err := os.Rename(d.path(setAsideDir), discarded); err != nil {
		return err
	}
	return os.RemoveAll(discarded)
}

func (d *Dir) isUpgrading() bool {
	_, err := os.Lstat(d.path(setAsideDir))
	return !errors.Is(err, fs.ErrNotExist)
}

func (d *Dir) undoUpgrade() error {
	if !d.isUpgrading() {
		return nil
	}
	if err := os.RemoveAll(d.path(modulesDir)); err != nil {
		return err
	}
	return os.Rename(d.path(setAsideDir), d.path(modulesDir))
}
