package exec

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// Validate checks the configuration without its tests, and returns the warnings. It needs the modules
// and providers, and no backend. A fault in the configuration is an [*Error] that matches ErrInvalid.
func (w *Workdir) Validate(ctx context.Context) ([]Diagnostic, error) {
	c := command{name: "validate", args: w.moduleArgs([]string{"validate"}, "-json")}
	if w.features.Tests {
		c.args = append(c.args, "-no-tests")
	}
	s := &stream{quoteSource: w.config.QuoteSource}
	c.inspect = func(failed *Error) {
		report, _ := os.ReadFile(commandLog(w.config.PrivateDir).Stdout()) // Without it there is still the exit status.
		s.readValidation(report)
		failed.Diagnostics = slices.Concat(s.diagnostics, failed.Diagnostics)
	}
	report, err := w.run(ctx, c)
	s.readValidation(report)
	failed, ran := errors.AsType[*Error](err)
	inFile := func(d Diagnostic) bool { return !d.Warning && d.File != "" }
	if ran && fault.Of(err) == fault.Failed && slices.ContainsFunc(failed.Diagnostics, inFile) {
		err = fault.Invalid.Wrap(failed)
	}
	return s.warnings(), err
}

// readValidation takes in the one document that validate prints.
func (s *stream) readValidation(report []byte) {
	var document struct{ Diagnostics []rawDiagnostic }
	_ = json.Unmarshal(report, &document) // A command that has died prints none.
	for _, raw := range document.Diagnostics {
		s.diagnose(raw)
	}
}
