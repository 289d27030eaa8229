package inputs

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/tfsafe/tfsafe/internal/redact"
)

// class holds what each of the three hashes of a call's inputs sees of one field. A hash that
// has no value here does not cover the field.
type class struct {
	// approval goes into a plan's digest. That is shown to people and must be the same on every
	// machine, so it sees no login and nothing that is inherited.
	approval any
	// lastCheck decides whether MaxAge lets an earlier plan stand.
	lastCheck any
	// pool decides whether a provider that is already running may serve the call.
	pool any
	// forcesPlan is for a field beside which MaxAge lets no earlier plan stand. A test holds
	// [Deployment.MayRepeatCheck] to exactly these.
	forcesPlan bool
	// why gives the reason if no hash covers the field.
	why string
}

// classes is the one list of what the hashes cover. It has an entry for each field of Deployment
// and Config, and a test fails on a field that has none.
func (in *Inputs) classes() map[string]class {
	d := in.Given
	var (
		inTree    = class{why: "the working tree's description shows its effect"}
		inState   = class{why: "it only leads to the state, whose place and serial are hashed"}
		inChanges = class{forcesPlan: true, why: "the plan's changes show its effect"}
		noEffect  = class{why: "it changes how a call proceeds, and not what a plan finds"}
	)
	return map[string]class{
		"ID":            {approval: d.ID},
		"Source":        {lastCheck: d.Source},
		"Version":       {lastCheck: d.Version},
		"ModuleName":    inTree,
		"Files":         inTree,
		"InPlace":       inTree,
		"PreferInPlace": inTree,
		"Relocate":      inTree,
		"Upgrade":       inChanges,

		"UpgradeProviders": inChanges,

		"Credentials":     {lastCheck: d.Credentials},
		"Vars":            inTree,
		"VarFiles":        inTree,
		"VarLayers":       inTree,
		"Secrets":         {lastCheck: d.Secrets},
		"Providers":       {approval: providersWithoutLogins(in.Providers), lastCheck: in.Providers},
		"Env":             {approval: envWithoutLogins(d.Env), lastCheck: in.Env, pool: in.Env},
		"CredentialFiles": {approval: serversIn(d.CredentialFiles), lastCheck: d.CredentialFiles, pool: d.CredentialFiles},
		"SecretFiles":     {approval: serversIn(d.SecretFiles), lastCheck: d.SecretFiles, pool: d.SecretFiles},
		"OwnInstall":      {why: "it takes the place of Config.Install, whose entry has it"},
		"AllowUnusedVars": {lastCheck: d.AllowUnusedVars},
		"POSIXShell":      {approval: d.POSIXShell, lastCheck: d.POSIXShell},
		"Backend":         inState,
		"Workspace":       inState,
		"AllowUnlocked":   noEffect,
		"Targets":         inChanges,
		"Replace":         {lastCheck: d.Replace},
		"Imports":         {approval: in.Scope.importsByText(), lastCheck: d.Imports},
		"NoRefresh":       inChanges,
		"RefreshOnly":     inChanges,
		"NoLock":          noEffect,
		"MaxAge":          noEffect,
		"LockTimeout":     noEffect,
		"Parallelism":     noEffect,
		"Log":             noEffect,
		"LogLevel":        noEffect,
		"Diff":            noEffect,
		"PlanJSON":        {forcesPlan: true, why: "it asks for a plan to be shown, and changes none"},
		"Receipt":         inState,
		"Checkpoint":      noEffect,
		"Stash":           noEffect,
		"Accept":          inState,

		"Config.Dir":            noEffect,
		"Config.Install":        {lastCheck: in.sourcesAndLogins(), pool: in.CLI.Render()},
		"Config.InheritEnv":     {why: "the entry for Env has the whole environment"},
		"Config.MaxConcurrent":  noEffect,
		"Config.Grace":          noEffect,
		"Config.drain":          noEffect,
		"Config.LockTimeout":    noEffect,
		"Config.LocalState":     inState,
		"Config.CheckSelection": noEffect,
		"Config.Machine":        noEffect,
		"Config.MachineGone":    noEffect,
		"Config.Launcher":       noEffect,
		"Config.Gateway":        noEffect,
		"Config.Scripts":        {lastCheck: in.Config.Scripts},
		"Config.Interpreters":   {lastCheck: in.Config.Interpreters},
	}
}

// sourcesAndLogins has the mirrors, since another may hold another provider under the same version.
func (in *Inputs) sourcesAndLogins() []string {
	return append([]string{in.CLI.Render(), in.CLI.RenderInstallation()}, in.Config.Install.ProviderMirrors...)
}

// ForApproval returns the inputs that a plan's digest covers. The text can still hold a
// secret that no name marks, so redact it.
func (in *Inputs) ForApproval() string {
	encoded, _ := json.Marshal(in.covered(func(c class) any { return c.approval })) // all of it fits JSON
	return string(encoded)
}

// ForLastCheck returns the inputs that MaxAge compares, secrets included.
func (in *Inputs) ForLastCheck() string {
	return fmt.Sprintf("%#v", in.covered(func(c class) any { return c.lastCheck }))
}

// ForPool returns the inputs that a provider's process starts with, secrets included.
func (in *Inputs) ForPool() string {
	return fmt.Sprintf("%#v", in.covered(func(c class) any { return c.pool }))
}

// covered leaves out empty values. So nil and an empty map are alike, and a new field
// changes no hash until a caller sets it.
func (in *Inputs) covered(seen func(class) any) map[string]any {
	values := map[string]any{}
	for field, c := range in.classes() {
		if value := seen(c); !isEmpty(reflect.ValueOf(value)) {
			values[field] = value
		}
	}
	return values
}

func isEmpty(value reflect.Value) bool {
	if value.Kind() == reflect.Map || value.Kind() == reflect.Slice {
		return value.Len() == 0
	}
	return !value.IsValid() || value.IsZero()
}

// envWithoutLogins keeps only the name of a login, and of a variable of the module, whose
// value the working tree describes.
func envWithoutLogins(env map[string]string) map[string]string {
	kept := map[string]string{}
	for name, value := range env {
		if redact.IsLoginName(name) || strings.HasPrefix(name, "TF_VAR_") {
			value = ""
		}
		kept[name] = value
	}
	return kept
}

func providersWithoutLogins(providers map[string]map[string]any) map[string]any {
	kept := map[string]any{}
	for key, settings := range providers {
		kept[key] = withoutLogins(settings)
	}
	return kept
}

// withoutLogins returns settings without the texts that their names mark as a login.
func withoutLogins(settings any) any {
	switch v := settings.(type) {
	case map[string]any:
		kept := map[string]any{}
		for name, value := range v {
			if _, isFlag := value.(bool); isFlag || !redact.IsLoginName(name) {
				kept[name] = withoutLogins(value)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(v))
		for i, item := range v {
			kept[i] = withoutLogins(item)
		}
		return kept
	default:
		return settings
	}
}
