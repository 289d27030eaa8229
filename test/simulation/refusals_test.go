package simulation

import "github.com/tfsafe/tfsafe/internal/safety/ledger"

// RequireLock implements [engine.Store]. The modelled backends lock.
func (*store) RequireLock() error { return nil }

// ReplacedBlock implements [engine.Store]. The modelled module has no backend block.
func (*store) ReplacedBlock() ledger.OwnBlock { return ledger.OwnBlock{} }
