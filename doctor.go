package tfsafe

import (
	"context"

	"github.com/tfsafe/tfsafe/platform"
)

// DoctorOptions adjust [Engine.Doctor].
type DoctorOptions struct {
	// OS is "linux", "darwin" or "windows", to learn how scripts would start there.
	// Empty means here. All else is examined here in any case.
	OS string
}

// Health is the verdict of a [Finding].
type Health string

// The verdicts.
const (
	// HealthOK means that nothing is wrong.
	HealthOK Health = "ok"
	// HealthUnknown means that only running it can tell.
	HealthUnknown Health = "unknown"
	// HealthHandled means a fault on which Terraform alone would fail, and which
	// this engine gets round.
	HealthHandled Health = "handled"
	// HealthFault means a fault that stands in the way.
	HealthFault Health = "fault"
)

// Finding is what Doctor learned of one thing. It holds no secret.
type Finding struct {
	// Subject is "binary", "system", "module", "provider", "backend", "external" or "local-exec".
	Subject string `json:"subject"`
	// Name is the thing's name or address.
	Name   string `json:"name"`
	Health Health `json:"health"`
	// Detail, Problems and Remedies are for people, and may be reworded.
	Detail   string   `json:"detail,omitempty"`
	Problems []string `json:"problems,omitempty"`
	Remedies []string `json:"remedies,omitempty"`
	// File and Line locate a script's block, and Method says how it starts, if
	// that is known.
	File   string          `json:"file,omitempty"`
	Line   int             `json:"line,omitempty"`
	Method platform.Method `json:"method,omitempty"`
}

// Doctor examines the binary, the providers, the backend, and every external
// program and local-exec provisioner in the module and its children. It installs
// and downloads what Deploy would, but makes no plan, runs no script and writes
// no state.
//
// What is wrong is a finding. The error is for invalid input, or an ended context.
func (e *Engine) Doctor(ctx context.Context, d Deployment, options DoctorOptions) (findings []Finding, err error) {
	found, err := e.inner.Doctor(ctx, d.request(), options.OS)
	for _, f := range found {
		findings = append(findings, Finding{
			Subject: f.Subject, Name: f.Name, Health: Health(f.Health), Detail: f.Detail,
			Problems: f.Problems, Remedies: f.Remedies, File: f.File, Line: f.Line, Method: f.Method,
		})
	}
	return findings, err
}
