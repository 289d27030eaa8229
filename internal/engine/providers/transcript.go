package providers

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/tfsafe/tfsafe/install"
	"github.com/tfsafe/tfsafe/internal/plugin/gateway"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
)

// Transcript is the calls of one plan, and the providers that it was made with.
type Transcript struct {
	gateway.Transcript
	// Packages maps each provider's executable to its package's hash.
	Packages map[string]string
}

// CanTranscribe returns the reason, if there is one that is known before a plan, why that can have no transcript.
func (r Request) CanTranscribe() error {
	if !supervise.HasServices {
		return errors.New("a quick check needs Linux")
	}
	_, whyNot, err := r.launcherForGateways(r.config().Gateway)
	if whyNot != "" {
		return errors.New(whyNot)
	}
	return err
}

// openTranscriber leaves l.transcriber nil unless the request asks for a transcript.
func (l *Lease) openTranscriber() (err error) {
	l.closeTranscriber()
	if l.request.Transcribe {
		l.transcriber, err = gateway.Transcribe(l.request.Run.Inputs.TempDir())
	}
	return err
}

func (l *Lease) closeTranscriber() {
	if l.transcriber != nil {
		l.transcriber.Close()
		l.transcriber = nil
	}
}

// Transcript returns that of the last plan, which must have succeeded, or the reason why there is none.
func (l *Lease) Transcript() (t Transcript, err error) {
	for _, provider := range l.providers {
		if l.overrides[provider.Source] == l.request.Run.Dir.ExternalProvider() {
			return Transcript{}, fmt.Errorf("tfsafe runs its scripts in place of %s", provider.Source)
		}
		if _, served := l.trimmed[provider.Source]; !served {
			return Transcript{}, fmt.Errorf("%s has run without the provider gateway", provider.Source)
		}
	}
	if t.Calls, err = l.transcriber.Calls(); err != nil {
		return Transcript{}, err
	}
	t.Packages = packagesOf(l.providers)
	t.Schemas = map[string]gateway.Schema{}
	for _, provider := range l.providers {
		if !t.Reaches(provider.Path) {
			continue
		}
		if t.Schemas[provider.Path], err = l.trimmed[provider.Source].Trim(nil); err != nil {
			return Transcript{}, err
		}
	}
	return t, nil
}

func packagesOf(providers []install.Provider) map[string]string {
	packages := map[string]string{}
	for _, provider := range providers {
		packages[provider.Path] = provider.Hash
	}
	return packages
}

// Replay returns the providers' versions if each gives the replies of the transcript. They are chosen and
// verified as for a plan, and come from the pool where a plan's would.
func Replay(ctx context.Context, request Request, t Transcript) (versions map[string]string, err error) {
	l := &Lease{request: request}
	if err := l.choose(ctx); err != nil {
		return nil, err
	}
	if !maps.Equal(packagesOf(l.providers), t.Packages) {
		return nil, errors.New("the providers have changed")
	}
	if err := request.Run.UseProviders(nil); err != nil { // A provider may take a token from that file.
		return nil, err
	}
	if l.openLender(ctx); l.lending == nil {
		return nil, errors.New("no provider can be started")
	}
	err = l.lending.Replay(ctx, t.Transcript)
	l.closeLender(ctx, ctx.Err() == nil)
	return l.Versions(), err
}
