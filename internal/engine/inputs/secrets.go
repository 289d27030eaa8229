package inputs

import (
	"slices"
	"sync"

	"github.com/tfsafe/tfsafe/internal/redact"
)

// Secrets is the one set of secrets of a call. It grows as the call learns of more.
// The zero value is empty, and it is safe for concurrent use.
type Secrets struct {
	mu             sync.Mutex
	given, marked  []string
	inText, inKeys *redact.Redactor // nil until needed, and again after a change
}

// Add adds values that are hidden everywhere.
func (s *Secrets) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(values) > 0 {
		s.given, s.inText, s.inKeys = append(s.given, values...), nil, nil
	}
}

// AddMarked adds values that Terraform marks sensitive. They are not hidden in
// addresses, since a module has to call nonsensitive to use one as a key.
func (s *Secrets) AddMarked(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if values = redact.Likely(values...); len(values) > 0 {
		s.marked, s.inText = append(s.marked, values...), nil
	}
}

// Redactor hides all that is known so far.
func (s *Secrets) Redactor() redact.Redactor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inText == nil {
		s.inText = new(redact.New(slices.Concat(s.given, s.marked)))
	}
	return *s.inText
}

// Text hides the secrets in a text.
func (s *Secrets) Text(text string) string { return s.Redactor().Text(text) }

// Address hides the secrets in the instance keys of an address.
func (s *Secrets) Address(address string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inKeys == nil {
		s.inKeys = new(redact.New(s.given))
	}
	return s.inKeys.Address(address)
}
