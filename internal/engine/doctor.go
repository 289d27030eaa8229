package engine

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
	"github.com/tfsafe/tfsafe/internal/engine/worktree"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/plugin/launcher"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/script/scan"
	"github.com/tfsafe/tfsafe/platform"
)

// Finding has the fields of the root package's, which documents them.
type Finding struct {
	Subject, Name, Health, Detail string
	Problems, Remedies            []string
	File                          string
	Line                          int
	Method                        platform.Method
}

// The values of a Finding's Health.
const (
	HealthOK      = "ok"
	HealthUnknown = "unknown"
	HealthHandled = "handled"
	HealthFault   = "fault"
)

// Doctor examines all that a deploy needs, and how scripts would start on the system goos.
func (e *Engine) Doctor(ctx context.Context, request Request, goos string) (findings []Finding, err error) {
	if !slices.Contains([]string{"", "linux", "darwin", "windows"}, goos) {
		return nil, fault.Invalid.Errorf("the system %q is not known: use linux, darwin or windows", goos)
	}
	err = e.look(ctx, request, func(t *turn, ctx context.Context) error {
		findings = t.examine(ctx, cmp.Or(goos, runtime.GOOS), request.ID != "")
		redactor := t.Report.Secrets.Redactor(inputs.Marked)
		for i := range findings {
			f := &findings[i]
			f.Name = redactor.Text(f.Name)
			f.Detail = redactor.Text(f.Detail)
			f.Problems = redactor.Texts(f.Problems)
			f.Remedies = redactor.Texts(f.Remedies)
		}
		return ctx.Err()
	})
	return findings, err
}

// finding has no remedy of its own for an error, as each error names one.
func finding(subject, name, detail string, err error) Finding {
	if err != nil {
		return Finding{Subject: subject, Name: name, Health: HealthFault, Detail: string(fault.Of(err)), Problems: []string{err.Error()}}
	}
	return Finding{Subject: subject, Name: name, Health: HealthOK, Detail: detail}
}

// examine goes on after a fault as far as it can.
func (t *turn) examine(ctx context.Context, goos string, hasID bool) []Finding {
	binary, binaryErr := t.installBinary(ctx)
	product := cmp.Or(string(t.inputs.Config.Install.Product), "terraform")
	findings := []Finding{finding("binary", product+" "+t.inputs.Config.Install.Version, binary.Path, binaryErr)}
	if t.tempDir.Health != HealthOK {
		findings = append(findings, t.tempDir)
	}

	run := t.runner(ctx, binary)
	source := cmp.Or(redact.URL(t.Source), "files")
	prepared, moduleErr := t.prepareModule(ctx, run, t.moduleRequest(worktree.SourceOnly, ""))
	if prepared == nil {
		return append(findings, finding("module", source, "", moduleErr))
	}
	findings = append(findings, finding("module", source, fmt.Sprintf("it calls %d other modules", len(prepared.Tree)-1), moduleErr))

	request := t.providerRequest(run, prepared)
	stored, err := t.hold.Providers(ctx, request.Wanted())
	if err != nil {
		findings = append(findings, finding("provider", "providers", "", err))
	}
	for _, provider := range stored {
		findings = append(findings, finding("provider", provider.Source+" "+provider.Version, provider.Path, nil))
	}

	if binaryErr == nil && moduleErr == nil {
		findings = append(findings, t.examineBackend(ctx, t.stores(run, prepared), hasID))
	} else {
		findings = append(findings, Finding{Subject: "backend", Name: t.Backend.Type, Health: HealthUnknown, Detail: "not reached"})
	}

	executable, _ := launcher.Find(t.engine.config.Launcher)
	for _, site := range request.ScanScripts(goos) {
		findings = append(findings, scriptFinding(site, t.engine.config.Scripts, executable != ""))
	}
	return findings
}

func (t *turn) examineBackend(ctx context.Context, stores *statestore.Stores, hasID bool) Finding {
	store, state, err := t.read(ctx, stores, t.Workspace)
	if store == nil {
		return finding("backend", cmp.Or(t.Backend.Type, "backend"), "", err)
	}
	if err == nil && hasID {
		err = t.Guard.Inspect(state)
	}
	capabilities := store.At.Capabilities()
	detail := fmt.Sprintf("the state can be read; workspaces: %s; locking: %s", capabilities.Workspaces.Support, capabilities.Locking.Support)
	return finding("backend", store.At.Type, detail, err)
}

func scriptFinding(site scan.Site, mode inputs.Mode, hasLauncher bool) Finding {
	f := Finding{Subject: string(site.Kind), Name: site.Address, File: site.File, Line: site.Line, Method: site.Choice.Method}
	for _, problem := range site.Choice.Faults {
		f.Problems = append(f.Problems, problem.String())
		if !slices.Contains(f.Remedies, problem.Remedy) {
			f.Remedies = append(f.Remedies, problem.Remedy)
		}
	}
	if len(site.Suspects) > 0 && len(f.Problems) == 0 && !site.Disabled {
		f.Problems = []string{"it may meet faults such as this: " + site.Suspects[0].String()}
	}

	if !site.Disabled {
		for _, program := range site.Choice.Missing {
			f.Problems = append(f.Problems, "a script calls "+program+", which was not found")
			f.Remedies = append(f.Remedies, "install "+program+", or add its directory to PATH")
		}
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

	faulty := len(site.Choice.Faults) > 0
	switch {
	case site.Disabled:
		f.Health = HealthOK
		notes = append(notes, "it has no instance with these variables")
	case site.Err != nil, site.Unavoidable && len(site.Choice.Missing) > 0:
		f.Health = HealthFault
	case faulty && mode == inputs.Never:
		f.Health = HealthFault
		f.Remedies = append(f.Remedies, "or let tfsafe's plugins start it")
	case faulty && !hasLauncher:
		f.Health = HealthFault
		f.Remedies = append(f.Remedies, "or "+providers.LauncherRemedy)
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
