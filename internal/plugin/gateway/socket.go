package gateway

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
)

// Endpoint is a socket of the host's, and the token that admits a gateway to it.
type Endpoint struct{ Network, Address, Token string }

// opening is the first message on a connection. Each connection has one purpose.
type opening interface{ question | loanRequest | tally }

var errHostGone = errors.New("the program that started this run is gone")

// dial returns a connection on which the message has been sent.
func dial[M opening](ctx context.Context, to Endpoint, message M) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, to.Network, to.Address)
	if err != nil {
		return nil, errHostGone
	}
	encoded, _ := json.Marshal(message) // text and numbers
	if _, err := conn.Write(append([]byte(to.Token), encoded...)); err != nil {
		_ = conn.Close()
		return nil, errHostGone
	}
	return conn, nil
}

// socket is the host's end of an Endpoint.
type socket struct {
	endpoint Endpoint
	listener net.Listener
}

func openSocket(tempDir string) (socket, error) {
	listener, err := listen(tempDir)
	if err != nil {
		return socket{}, fmt.Errorf("opening a socket for the gateways: %w", err)
	}
	return socket{Endpoint{listener.Addr().Network(), listener.Addr().String(), rand.Text()}, listener}, nil
}

// Close may be called more than once.
func (s socket) Close() { _ = s.listener.Close() }

// serve passes each connection that has the token to handle. Once stop has returned, none is open.
func serve[M opening](s socket, handle func(context.Context, net.Conn, M)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var calls sync.WaitGroup
	calls.Go(func() {
		for {
			conn, err := s.listener.Accept()
			if err != nil {
				s.Close() // so that no gateway waits in vain
				return
			}
			calls.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
				var message M
				token := make([]byte, len(s.endpoint.Token))
				if _, err := io.ReadFull(conn, token); err == nil &&
					subtle.ConstantTimeCompare(token, []byte(s.endpoint.Token)) == 1 && json.NewDecoder(conn).Decode(&message) == nil {
					handle(ctx, conn, message)
				}
			})
		}
	})
	return func() {
		cancel()
		s.Close()
		calls.Wait()
	}
}
