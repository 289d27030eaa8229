package statestore

import (
	"context"
	"errors"
	"os"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/safety/guard"
	"github.com/tfsafe/tfsafe/internal/safety/ledger"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// seal encrypts a file. Only a call that has the whole key can open it, so a file that
// holds a part of that key gives nothing away.
func seal(key, from, to string) error {
	plain, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, redact.Key(key).Seal(plain), 0o600)
}

// unseal undoes seal. It fails for another key, and for a file that is damaged.
func unseal(key, from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	plain, err := redact.Key(key).Open(data)
	if err != nil {
		return err
	}
	return os.WriteFile(to, plain, 0o600)
}

// keyOutput is where a wrapped key is in its state.
const keyOutput = "key"

// Wrap has OpenTofu encrypt a key as it would the state, by storing it as a local one.
func (s *Store) Wrap(ctx context.Context, key redact.Key) ([]byte, error) {
	path := s.Run.Dir.Path(secretfile.ScratchState)
	defer os.Remove(path)
	file, err := s.openFile(path)
	if err != nil {
		return nil, err
	}
	state := guard.State{Snapshot: ledger.Snapshot{Lineage: keyOutput, Serial: 1}, Document: statefile.OfText(keyOutput, string(key))}
	if err := file.push(ctx, state); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// Unwrap implements [guard.Store].
func (s *Store) Unwrap(ctx context.Context, wrapped []byte) (redact.Key, error) {
	state, err := s.Parse(ctx, wrapped)
	if err != nil {
		return "", err
	}
	if key := state.Document.Text(keyOutput); key != "" {
		return redact.Key(key), nil
	}
	return "", errors.New("it holds no key")
}
