package ledger

import "slices"

// Site says on which machine, and in which very files, a call runs. An apply notes its own, so
// that a later call can tell whether it has that apply's files or a copy of them.
type Site struct {
	// Machine is the caller's name for it, and by default the host name.
	Machine string `json:"machine,omitempty"`
	// Boot differs after each start of the system. It is empty where that is not known.
	Boot string `json:"boot,omitempty"`
	// Device and File identify one file in the deployment's directory. Any copy has another File,
	// but for a snapshot of the whole disk. Device means something only within one boot.
	Device string `json:"device,omitempty"`
	File   string `json:"file,omitempty"`
}

// HasFilesOf reports whether a call at this site has the very files that an apply at the other wrote.
// Only then do they hold all that it did, and does an unlocked journal show that its Terraform is gone.
func (s Site) HasFilesOf(apply Site) bool {
	switch {
	case apply == s, apply == Site{}:
		// An earlier release noted no site.
		return true
	case apply.File != s.File:
		return false
	case s.Boot != "" && apply.Boot == s.Boot:
		// One kernel sees its own locks, whatever its containers are called.
		return apply.Device == s.Device
	default:
		// On another machine, nothing tells the disk from a snapshot of it.
		return s.Machine != "" && apply.Machine == s.Machine
	}
}

// FoundAt returns what the facts are worth at that site. An apply that was only prepared when they were copied
// may have started since, so they cannot settle it. They go back to the moment before, and leave it to the other receipts.
func (f LocalFacts) FoundAt(site Site) LocalFacts {
	if f.Apply.Stage != Prepared || site.HasFilesOf(f.Apply.Site) {
		return f
	}
	f.Receipt.Runs = slices.DeleteFunc(slices.Clone(f.Receipt.Runs), func(run Run) bool { return run.ID == f.Apply.Run })
	f.Apply = Apply{}
	return f
}
