package tfsafe

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/plugin/launcher"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/script/scan"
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
	// Subject is "binary", "module", "provider", "backend", "external" or "local-exec".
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
	if !slices.Contains([]string{"", "linux", "darwin", "windows"}, options.OS) {
		return nil, fault.Invalid.Errorf("the system %q is not known: use linux, darwin or windows", options.OS)
	}
	examine := func(r *run, ctx context.Context) error {
		findings = r.examine(ctx, cmp.Or(options.OS, runtime.GOOS), d.ID != "")
		for i := range findings {
			findings[i].redact(r.redactor.Text)
		}
		return ctx.Err()
	}
	if d.ID == "" {
		err = e.doAside(ctx, d, examine)
	} else {
		_, err = e.do(ctx, d, observing, examine)
	}
	return findings, err
}

func (f *Finding) redact(hide func(string) string) {
	f.Name, f.Detail = hide(f.Name), hide(f.Detail)
	for _, texts := range [][]string{f.Problems, f.Remedies} {
		for i := range texts {
			texts[i] = hide(texts[i])
		}
	}
}

// finding has no remedy of its own for an error, as each error names one.
func finding(subject, name, detail string, err error) Finding {
	if err != nil {
		return Finding{Subject: subject, Name: name, Health: HealthFault, Detail: Reason(err), Problems: []string{err.Error()}}
	}
	return Finding{Subject: subject, Name: name, Health: HealthOK, Detail: detail}
}

// examine goes on after a fault as far as it can.
func (r *run) examine(ctx context.Context, goos string, hasID bool) []Finding {
	binaryErr := r.ensureBinary(ctx)
	product := cmp.Or(string(r.config.Install.Product), "terraform")
	findings := []Finding{finding("binary", product+" "+r.config.Install.Version, r.binary.Path, binaryErr)}

	moduleErr := r.prepareModule(ctx)
	detail := fmt.Sprintf("it calls %d other modules", len(r.modules)-1)
	findings = append(findings, finding("module", cmp.Or(redact.URL(r.deployment.Source), "files"), detail, moduleErr))
	if r.modules == nil {
		return findings
	}

	providers, err := r.hold.Providers(ctx, r.providerRequest())
	if err != nil {
		findings = append(findings, finding("provider", "providers", "", err))
	}
	for _, provider := range providers {
		findings = append(findings, finding("provider", provider.Source+" "+provider.Version, provider.Path, nil))
	}

	if binaryErr == nil && moduleErr == nil {
		findings = append(findings, r.examineBackend(ctx, hasID))
	} else {
		findings = append(findings, Finding{Subject: "backend", Name: r.deployment.Backend.Type, Health: HealthUnknown, Detail: "not reached"})
	}

	executable, _ := launcher.Find(r.config.Launcher)
	for _, site := range r.scanScripts(goos) {
		findings = append(findings, r.scriptFinding(site, executable != ""))
	}
	return findings
}

func (r *run) examineBackend(ctx context.Context, hasID bool) Finding {
	if err := r.locateState(ctx); err != nil {
		return finding("backend", cmp.Or(r.deployment.Backend.Type, "backend"), "", err)
	}
	err := r.steps(ctx, r.initialize, r.readState)
	if err == nil && hasID {
		err = r.steps(ctx, r.checkLineage, r.checkOwner)
	}
	capabilities := r.location.Capabilities()
	detail := fmt.Sprintf("the state can be read; workspaces: %s; locking: %s", capabilities.Workspaces.Support, capabilities.Locking.Support)
	return finding("backend", r.location.Type, detail, err)
}

func (r *run) scriptFinding(site scan.Site, hasLauncher bool) Finding {
	f := Finding{Subject: string(site.Kind), Name: site.Address, File: site.File, Line: site.Line, Method: site.Choice.Method}
	for _, problem := range site.Choice.Faults {
		if f.Problems = append(f.Problems, problem.String()); !slices.Contains(f.Remedies, problem.Remedy) {
			f.Remedies = append(f.Remedies, problem.Remedy)
		}
	}
	if len(site.Suspects) > 0 && len(f.Problems) == 0 && !site.Disabled {
		f.Problems = []string{"it may meet faults such as this: " + site.Suspects[0].String()}
	}

	var notes []string
	if site.Choice.Method != "" || site.Err != nil {
		notes = append(notes, platform.Choice{Method: site.Choice.Method, Program: site.Choice.Program}.String())
	}
	if site.Unknown {
		notes = append(notes, "some of the command is known only as Terraform runs")
	}
	if len(site.Choice.Needs) > 0 {
		notes = append(notes, "it may need, and not get: "+strings.Join(site.Choice.Needs, ", "))
	}

	switch faulty := len(site.Choice.Faults) > 0; {
	case site.Disabled:
		f.Health, notes = HealthOK, append(notes, "it has no instance with these variables")
	case site.Err != nil:
		f.Health = HealthFault
	case faulty && r.config.Scripts == Never:
		f.Health, f.Remedies = HealthFault, append(f.Remedies, "or let tfsafe's plugins start it")
	case faulty && !hasLauncher:
		f.Health, f.Remedies = HealthFault, append(f.Remedies, "or "+launcherRemedy)
	case faulty:
		f.Health = HealthHandled
	case site.Unknown || len(site.Choice.Needs) > 0 || site.Choice.Method == "":
		f.Health = HealthUnknown
	default:
		f.Health = HealthOK
	}
	f.Detail = strings.Join(notes, "; ")
	return f
}
