package gateway

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"time"
)

// loanRequest asks for a process of a provider, with that configuration or with none.
// Without a Provider it asks for the validations that the lender knows.
type loanRequest struct {
	Provider      string
	Configuration key
}

// loan is the answer. Copies of the process's files come before it: its standard error,
// and unless it is to end with the host, those that it needs to outlive that.
type loan struct {
	Access        access
	Configuration exchanged
}

// report gives a process back, with what it has been asked. The lender ends one whose
// gateway hangs up without a report.
type report struct {
	Configuration exchanged
	Validations   map[key]frame
}

// recall returns none if the host is gone.
func recall(ctx context.Context, lender Endpoint) (validations map[key]frame) {
	conn, err := dial(ctx, lender, loanRequest{})
	if err != nil {
		return nil
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = json.NewDecoder(conn).Decode(&validations)
	return validations
}

func borrow(ctx context.Context, lender Endpoint, request loanRequest) (*upstream, error) {
	conn, err := dial(ctx, lender, request)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var lent loan
	var provider *connection
	files, err := receiveFiles(conn)
	if err == nil {
		err = json.NewDecoder(conn).Decode(&lent)
	}
	if err == nil {
		provider, err = lent.Access.connect()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_, _ = io.Copy(forgiving{os.Stderr}, files[0]) // its log, and a crash's stack trace
	}()
	return &upstream{provider, exited, lent.Configuration, func(r *report) {
		_ = conn.SetDeadline(time.Now().Add(shutdownTimeout))
		if r == nil || json.NewEncoder(conn).Encode(r) != nil {
			provider.shutDown(exited)
		} else {
			_ = provider.conn.Close()
			_, _ = io.Copy(io.Discard, conn) // the lender hangs up once the next gateway can have it
		}
		_ = conn.Close()
		for _, file := range files {
			_ = file.Close()
		}
	}}, nil
}
