// Package wording holds all of tfsafe's matching of Terraform's wording. Messages
// change between versions, so testdata holds what each supported one prints, and a
// test fails for a pattern that has no sample there.
package wording

import (
	"regexp"
	"strings"
)

// Meaning is a kind of event that a message reports.
type Meaning int

// The meanings.
const (
	LockNotAcquired Meaning = iota
	LockHeld
	LockNotReleased
	NoWorkspaces
	WorkspaceExists
	BackendFailed
	// Denied is for a backend whose login may not use a place, or set it up.
	Denied
	BadBackendSettings
	SetupRaced
	DigestMismatch
	StateNotSaved
	InterimSaveFailed
	PushConflict
	StalePlan
	BadVariable
	WrongVersion
	ProviderNotStarted
	ProviderLost
	NoProviderSchema
	UnknownType
	TwoInterrupts
	OverrideWarning
	ModuleNotFetched
	LockFileOutdated
	LegacyProvider
)

// lockWithoutHolder is a lock that was refused, and whose holder could not be read just
// then: on s3, azurerm and gcs, and on consul, which then has no message at all.
const lockWithoutHolder = `(?s:(state lock|failed to lock).*(PreconditionFailed|ConditionalCheckFailed|LeaseAlreadyPresent))|\.tflock"\s+failed:\s+googleapi:\s+Error\s+412|Error message:\s+(Terraform|OpenTofu) acquires`

var patterns = map[Meaning]*regexp.Regexp{
	LockNotAcquired:    regexp.MustCompile(`Error acquiring the state lock|Error locking state|failed to lock \w+ state|already locked by another`),
	LockHeld:           regexp.MustCompile(lockWithoutHolder + `|Lock Info:|[aA]lready locked|Cannot lock workspace|resource temporarily unavailable|another process has locked a portion|leases.coordination.k8s.io "[^"]*"( already exists|: the object has been modified)`),
	LockNotReleased:    regexp.MustCompile(`Error releasing the state lock`),
	NoWorkspaces:       regexp.MustCompile(`(^|: )(named )?workspaces not supported`),
	WorkspaceExists:    regexp.MustCompile(`Workspace "[^"]*" already exists`),
	BackendFailed:      regexp.MustCompile(`(?i)(failed to|error) (get existing workspaces|load(ing)? (the |destination )?state|refresh(ing)? (destination )?state|(inspecting|listing) states?|persist state|read state)|Failed to get state|Unable to list objects|Error loading the state`),
	BadBackendSettings: regexp.MustCompile(`Invalid backend configuration argument|Extraneous JSON object property|Unsupported backend type|Invalid backend type|Missing required argument|Missing Required Value|argument is required|required field is not set|attribute value must not be empty|Incorrect attribute value type|secret_suffix must not|Invalid workspace selection|Invalid workspaces configuration`),
	Denied:             regexp.MustCompile(`(?i)(code|status|error)\W{1,3}403\b|pq: permission denied|pq: (schema|relation) "[^"]*" does not exist|\bis\s+forbidden:`),
	SetupRaced:         regexp.MustCompile(`pq: (duplicate key value violates unique constraint "pg_|(schema|relation|type) "[^"]*" already exists)`),
	DigestMismatch:     regexp.MustCompile(`state data in S3 does not have the expected content`),
	StateNotSaved:      regexp.MustCompile(`^Failed to (save state|persist state to backend|create local state file|serialize state)`),
	InterimSaveFailed:  regexp.MustCompile(`^Error saving current state`),
	PushConflict:       regexp.MustCompile(`unrelated state with lineage|over newer state with serial|different state that has the same serial`),
	StalePlan:          regexp.MustCompile(`^Saved plan (is stale|does not match the given state)`),
	BadVariable:        regexp.MustCompile(`^(No value for required variable|Invalid value for (input )?variable|Required variable not set)`),
	WrongVersion:       regexp.MustCompile(`^Unsupported (Terraform|OpenTofu) Core version|^Incompatible module`),
	ProviderNotStarted: regexp.MustCompile(`failed to instantiate provider`),
	ProviderLost:       regexp.MustCompile(`^(Plugin did not respond|Request cancelled|Plugin error)|Root (object|resource) was present, but now absent`),
	NoProviderSchema:   regexp.MustCompile(`(?i)failed to (load plugin|obtain provider|read provider|retrieve provider) schema|could not load the schema for provider`),
	UnknownType:        regexp.MustCompile(`(?i)(invalid|unknown|unsupported) (resource type|data source|ephemeral resource|list resource|action type)|does not support (resource type|data source|ephemeral resource|list resource|action)|no (resource |identity )?schema (available|found)|missing (resource )?schema|resource type schema not found`),
	ModuleNotFetched:   regexp.MustCompile(`^(Failed to download module|Error accessing remote module registry|Module not found)`),
	LockFileOutdated:   regexp.MustCompile(`^Provider dependency changes detected`),
	LegacyProvider:     regexp.MustCompile(`^Invalid legacy provider address`),
	TwoInterrupts:      regexp.MustCompile(`Two interrupts received`),
	OverrideWarning:    regexp.MustCompile(`^Provider development overrides are in effect`),
}

// Means reports whether text has the meaning. For a diagnostic, text is its
// summary, a colon and its detail.
func Means(meaning Meaning, text string) bool { return patterns[meaning].MatchString(text) }

var missingProvider = regexp.MustCompile(`provider\s+(\S+/\S+/\S+)\s+was\s+not\s+found\s+in\s+any`)

// MissingProviders returns the providers that init wanted to install.
func MissingProviders(text string) []string {
	var addresses []string
	for _, match := range missingProvider.FindAllStringSubmatch(text, -1) {
		addresses = append(addresses, match[1])
	}
	return addresses
}

var (
	lockField  = regexp.MustCompile(`(?m)^ *(ID|Operation|Who|Created): +(.*)$`)
	httpHolder = regexp.MustCompile(`HTTP remote state already locked(?::\s+ID=(\S*)|,\s+failed\s+to)`)
	hostedLock = regexp.MustCompile(`workspace\s+already\s+locked\s+\(lock\s+ID:\s+"([^"]+)"\)`)
	pgLock     = regexp.MustCompile(`(?i)Workspace is already locked|locked for workspace creation`)
)

// LockHolder returns the fields ID, Operation, Who and Created of a lock, as far
// as the message truly describes its holder. Some backends describe the caller
// instead: pg, remote and cloud always, and http before Terraform 1.15 or if the server names nobody.
func LockHolder(text string) map[string]string {
	fields := map[string]string{}
	for _, match := range lockField.FindAllStringSubmatch(text, -1) {
		fields[match[1]] = strings.TrimSpace(match[2])
	}
	if match := httpHolder.FindStringSubmatch(text); match != nil && match[1] != fields["ID"] {
		return map[string]string{"ID": match[1]}
	}
	if match := hostedLock.FindStringSubmatch(text); match != nil {
		return map[string]string{"ID": match[1]}
	}
	if pgLock.MatchString(text) {
		return nil
	}
	return fields
}

var variableLine = regexp.MustCompile(`^\s*(?:variable "([\w-]+)"|"([\w-]+)":|([\w-]+)\s*=)`)

// VariableName returns the name in a quoted line that declares or sets a variable.
// A failed validation names its variable nowhere else.
func VariableName(code string) string {
	if match := variableLine.FindStringSubmatch(code); match != nil {
		return match[1] + match[2] + match[3]
	}
	return ""
}

var crash = regexp.MustCompile(`(?s)(Stack trace from the \S+ plugin:|!+ (?:TERRAFORM|OPENTOFU) CRASH !+).*`)

// StackTrace returns the report of a crash in what Terraform wrote to stderr.
func StackTrace(stderr string) string { return strings.TrimSpace(crash.FindString(stderr)) }
