package inputs

import (
	"regexp"
	"slices"
	"sync"

	"github.com/tfsafe/tfsafe/internal/redact"
)

// Kind says where a secret is hidden. Each kind is also hidden wherever a later one is.
type Kind int

// The kinds.
const (
	// Given is a secret of the caller's. It is hidden even in addresses.
	Given Kind = iota
	// Declared is the value of a sensitive variable. An output that holds one is flagged.
	// It stays in an address, since a module has to call nonsensitive to use it as a key.
	Declared
	// Marked is any other value that Terraform marks sensitive. It is hidden in messages
	// and diffs. Whether an output is sensitive is then for Terraform to say.
	Marked

	kinds
)

// Secrets is the one set of secrets of a call. It grows as the call learns of more.
// The zero value is empty, and it is safe for concurrent use.
type Secrets struct {
	mu     sync.Mutex
	values [kinds][]string
	// unread are searches for Marked values, put off since most calls print no text.
	unread    []func() []string
	withheld  map[[2]string]bool
	byAddress map[string][]string
	// variables are references, such as "var.pin", to what some module declares secret.
	variables []string
	// redactors are nil until needed, and again after a change.
	redactors [kinds]*redact.Redactor
}

// Add adds Given values.
func (s *Secrets) Add(values ...string) { s.add(Given, values) }

// AddDeclared adds Declared values, those that are long enough to be recognised.
func (s *Secrets) AddDeclared(values ...string) { s.add(Declared, redact.Likely(values...)) }

// AddFor adds values that are hidden only in what a provider says of that resource, as they are
// too short or too common to be hidden in all text.
func (s *Secrets) AddFor(address string, values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byAddress == nil {
		s.byAddress = map[string][]string{}
	}
	s.byAddress[address] = append(s.byAddress[address], values...)
}

// RedactorFor hides what AddFor has added.
func (s *Secrets) RedactorFor(address string) redact.Redactor {
	s.mu.Lock()
	defer s.mu.Unlock()
	return redact.New(s.byAddress[address])
}

// AddMarked adds the Marked values that find returns, once they are needed.
func (s *Secrets) AddMarked(find func() []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unread = append(s.unread, find)
	clear(s.redactors[Marked:])
}

func (s *Secrets) add(kind Kind, values []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(values) > 0 {
		s.values[kind] = append(s.values[kind], values...)
		clear(s.redactors[kind:])
	}
}

// Withhold notes a diagnostic whose detail may hold a secret that is not known.
func (s *Secrets) Withhold(address, summary string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.withheld == nil {
		s.withheld = map[[2]string]bool{}
	}
	s.withheld[[2]string{address, summary}] = true
}

// Withholds reports whether Withhold has been called for a diagnostic.
func (s *Secrets) Withholds(address, summary string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.withheld[[2]string{address, summary}]
}

// AddVariable notes a secret variable of any module. Terraform quotes the value of one whose
// validation fails, which may be too short to recognise, or not be known before the plan.
func (s *Secrets) AddVariable(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.variables = append(s.variables, "var."+name)
}

// Reveals reports whether a diagnostic's value, such as `var.pin[0] is 5`, gives a secret away.
func (s *Secrets) Reveals(value string) bool {
	if s.Redactor(Marked).Holds(value) {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.variables, variableReference.FindString(value))
}

var variableReference = regexp.MustCompile(`^var\.[^ .[]+`)

// Values returns the Given values, or those and the Declared ones.
func (s *Secrets) Values(upTo Kind) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Concat(s.values[:upTo+1]...)
}

// Redactor hides the secrets that are known so far, up to that kind.
func (s *Secrets) Redactor(upTo Kind) redact.Redactor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.redactors[upTo] == nil {
		for ; upTo == Marked && len(s.unread) > 0; s.unread = s.unread[1:] {
			s.values[Marked] = append(s.values[Marked], redact.Likely(s.unread[0]()...)...)
		}
		s.redactors[upTo] = new(redact.New(slices.Concat(s.values[:upTo+1]...)))
	}
	return *s.redactors[upTo]
}

// Text hides every secret in a text.
func (s *Secrets) Text(text string) string {
	if text == "" {
		return ""
	}
	return s.Redactor(Marked).Text(text)
}

// Address hides the secrets in the instance keys of an address.
func (s *Secrets) Address(address string) string { return s.Redactor(Given).Address(address) }
