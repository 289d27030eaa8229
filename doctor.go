package tfsafe

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/engine/inputs"
	"github.com/tfsafe/tfsafe/internal/engine/providers"
	"github.com/tfsafe/tfsafe/internal/engine/statestore"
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
	if !slices.Contains([]string{"", "linux", "darwin", "windows"}, options.OS) {
		return nil, fault.Invalid.Errorf("the system %q is not known: use linux, darwin or windows", options.OS)
	}
	err = e.doWithOptionalID(ctx, d, func(c *call, ctx context.Context) (Result, error) {
		findings = c.examine(ctx, cmp.Or(options.OS, runtime.GOOS), d.ID != "")
		redactor := c.report.secrets.Redactor(inputs.Marked)
		for i := range findings {
			f := &findings[i]
			f.Name, f.Detail, f.Problems, f.Remedies = redactor.Text(f.Name), redactor.Text(f.Detail), redactor.Texts(f.Problems), redactor.Texts(f.Remedies)
		}
		return Result{}, ctx.Err()
	})
	return findings, err
}

// finding has no remedy of its own for an error, as each error names one.
func finding(subject, name, detail string, err error) Finding {
	if err != nil {
		return Finding{Subject: subject, Name: name, Health: HealthFault, Detail: Reason(err), Problems: []string{err.Error()}}
	}
	return Finding{Subject: subject, Name: name, Health: HealthOK, Detail: detail}
}

// examine goes on after a fault as far as it can.
func (c *call) examine(ctx context.Context, goos string, hasID bool) []Finding {
	binary, binaryErr := c.ensureBinary(ctx)
	product := cmp.Or(string(c.config.Install.Product), "terraform")
	findings := []Finding{finding("binary", product+" "+c.config.Install.Version, binary.Path, binaryErr)}
	if c.tempDir.Health != HealthOK {
		findings = append(findings, c.tempDir)
	}

	run, source := c.runner(ctx, binary), cmp.Or(redact.URL(c.deployment.Source), "files")
	prepared, moduleErr := c.prepareModule(ctx, run, opening{})
	if prepared == nil {
		return append(findings, finding("module", source, "", moduleErr))
	}
	findings = append(findings, finding("module", source, fmt.Sprintf("it calls %d other modules", len(prepared.Tree)-1), moduleErr))

	request := c.providerRequest(run, prepared)
	stored, err := c.hold.Providers(ctx, request.Wanted())
	if err != nil {
		findings = append(findings, finding("provider", "providers", "", err))
	}
	for _, provider := range stored {
		findings = append(findings, finding("provider", provider.Source+" "+provider.Version, provider.Path, nil))
	}

	if binaryErr == nil && moduleErr == nil {
		findings = append(findings, c.examineBackend(ctx, c.stores(run, prepared), hasID))
	} else {
		findings = append(findings, Finding{Subject: "backend", Name: c.deployment.Backend.Type, Health: HealthUnknown, Detail: "not reached"})
	}

	executable, _ := launcher.Find(c.config.Launcher)
	for _, site := range request.ScanScripts(goos) {
		findings = append(findings, scriptFinding(site, c.config.Scripts, executable != ""))
	}
	return findings
}

func (c *call) examineBackend(ctx context.Context, stores *statestore.Stores, hasID bool) Finding {
	store, state, err := c.read(ctx, stores, c.deployment.Workspace)
	if store == nil {
		return finding("backend", cmp.Or(c.deployment.Backend.Type, "backend"), "", err)
	}
	if err == nil && hasID {
		err = c.guard.Inspect(state)
	}
	capabilities := store.At.Capabilities()
	detail := fmt.Sprintf("the state can be read; workspaces: %s; locking: %s", capabilities.Workspaces.Support, capabilities.Locking.Support)
	return finding("backend", store.At.Type, detail, err)
}

func scriptFinding(site scan.Site, mode Mode, hasLauncher bool) Finding {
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
	case faulty && mode == Never:
		f.Health, f.Remedies = HealthFault, append(f.Remedies, "or let tfsafe's plugins start it")
	case faulty && !hasLauncher:
		f.Health, f.Remedies = HealthFault, append(f.Remedies, "or "+providers.LauncherRemedy)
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
