package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/sys/supervise"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// Host is what the gateways of an apply call on, in the process that has started it.
type Host interface {
	// FindLock is called while Terraform waits for a provider, and so holds the state's lock.
	// ConfirmLock follows if it is still waiting, which proves that lock to be its own.
	FindLock()
	ConfirmLock()
	// AwaitTurn is called before Terraform may go on to announce a create of that type.
	// The context ends when the gateway no longer waits.
	AwaitTurn(ctx context.Context, resourceType string)
	// Note is called with the request for that create, which is refused if it fails.
	Note(resourceType string) (Ticket, error)
	// Alter is called with the request for an update or a delete. A delete is refused if it fails.
	Alter(prior Prior, deletes bool) (Ticket, error)
	// Secrets is called with the attributes that a request with a ticket is to give its object.
	Secrets(index int, attributes json.RawMessage) Secrets
	// Answered is called once the answer has been written, and before Terraform gets it.
	Answered(index int, answer []byte)
}

// Secrets says which of an object's attributes hold a secret that the host knows.
type Secrets struct {
	In []string
	// Planned is the object as the saved plan has it, in MessagePack, if that can be read.
	Planned []byte
}

// Prior has digests of an object as it is before an update or a delete.
type Prior struct{ Type, Identity, Attributes string }

// PriorOf describes a state's instance of that resource type.
func PriorOf(resourceType string, instance statefile.Instance) Prior {
	return Prior{Type: resourceType, Identity: instance.Object("").Digest, Attributes: instance.AttributesDigest()}
}

// Ticket says where an answer goes.
type Ticket struct {
	Index int
	// File is empty if the answer is not wanted.
	File string
	Key  redact.Key
	// NoDrain has a cancel stop the change at once. Terraform would save it as finished, and skip its actions.
	NoDrain bool
	Secrets Secrets
}

// Line is how a gateway reaches its host. It is for the gateways of one apply only.
type Line struct {
	Endpoint
	// Log is the apply's, and Grace is how long a create gets to finish once Terraform has died.
	Log   supervise.Log
	Grace time.Duration
}

type subject int

const (
	findingLock subject = iota
	confirmingLock
	awaitingTurn
	noting
	updating
	deleting
	answered
)

type question struct {
	Subject subject
	Type    string
	Prior   Prior
	// Attributes are those that the request asks for.
	Attributes json.RawMessage `json:",omitempty"`
	Index      int
	Answer     []byte
}

type reply struct {
	Ticket Ticket
	Error  string
}

// ask makes one exchange on a connection of its own.
func (l Line) ask(ctx context.Context, q question) (Ticket, error) {
	conn, err := dial(ctx, l.Endpoint, q)
	if err != nil {
		return Ticket{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var r reply
	if json.NewDecoder(conn).Decode(&r) != nil {
		return Ticket{}, errHostGone
	}
	if r.Error != "" {
		return Ticket{}, errors.New(r.Error)
	}
	return r.Ticket, nil
}

// Listener is the host's end of a Line.
type Listener struct {
	Line
	socket
}

// Listen opens a socket in tempDir.
func Listen(tempDir string, log supervise.Log, grace time.Duration) (*Listener, error) {
	s, err := openSocket(tempDir)
	return &Listener{Line{s.endpoint, log, grace}, s}, err
}

// Serve passes the gateways' calls to host. Once stop has returned, none is under way.
func (l *Listener) Serve(host Host) (stop func()) {
	return serve(l.socket, func(ctx context.Context, conn net.Conn, q question) { exchange(ctx, conn, q, host) })
}

func exchange(ctx context.Context, conn net.Conn, q question, host Host) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer conn.Close()
	watcher.Go(func() {
		_, _ = io.Copy(io.Discard, conn) // until the gateway hangs up
		cancel()
	})
	var r reply
	var err error
	switch q.Subject {
	case findingLock:
		host.FindLock()
	case confirmingLock:
		host.ConfirmLock()
	case awaitingTurn:
		host.AwaitTurn(ctx, q.Type)
	case noting:
		r.Ticket, err = host.Note(q.Type)
	case updating, deleting:
		r.Ticket, err = host.Alter(q.Prior, q.Subject == deleting)
	case answered:
		host.Answered(q.Index, q.Answer)
	}
	if err != nil {
		r.Error = err.Error()
	}
	if r.Ticket.File != "" {
		r.Ticket.Secrets = host.Secrets(r.Ticket.Index, q.Attributes)
	}
	_ = json.NewEncoder(conn).Encode(r) // a gateway that gets none takes the host for gone
}
