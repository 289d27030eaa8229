// Package download fetches over HTTP with retries and limits, and keeps
// credentials out of its errors.
package download

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
)

const (
	attempts      = 4
	maxRetryAfter = 30 * time.Second
	maxRedirects  = 10
)

// Client downloads. The zero value is ready, and keeps no connection open.
type Client struct {
	// HTTP, if set, supplies the transport: a proxy, a private CA.
	HTTP *http.Client
	// Backoff is the first wait between attempts. Zero means 250 ms.
	Backoff time.Duration
	// Stall is how long a server may send nothing. Zero means one minute.
	// There is no limit on a download that keeps moving.
	Stall time.Duration
}

// Request names something to fetch.
type Request struct {
	// URL may hold a user name and password.
	URL *url.URL
	// Token, if set, is a bearer token for the URL's own host.
	Token string
	// Limit is the most bytes to accept.
	Limit int64
	// OnProgress gets the bytes so far, and the total or 0 while that is unknown.
	OnProgress func(done, total int64)
	// OnRetry gets the error of each attempt that is followed by another.
	OnRetry func(error)
	// OnHeader gets the header of each reply whose body is taken.
	OnHeader func(http.Header)
}

// StatusError is a reply that reports no success.
type StatusError struct {
	Code       int
	retryAfter time.Duration
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("the server answered %d %s", e.Code, http.StatusText(e.Code))
	if e.Code == http.StatusUnauthorized || e.Code == http.StatusForbidden {
		text += "; check the credentials for this host"
	}
	return text
}

// NotFound reports whether err came from a 404.
func NotFound(err error) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && status.Code == http.StatusNotFound
}

// Display returns u without the parts that can hold a secret.
func Display(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// finalError is one that another attempt would only repeat.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// fetch fills s, and returns the URL that redirects led to.
func (c *Client) fetch(ctx context.Context, req Request, s *sink) (*url.URL, error) {
	wait := cmp.Or(c.Backoff, 250*time.Millisecond)
	for attempt := 1; ; attempt++ {
		source, err := c.attempt(ctx, req, s)
		switch {
		case err == nil:
			return source, nil
		case ctx.Err() != nil:
			return nil, fault.Canceled.Errorf("downloading %s: %w", Display(req.URL), ctx.Err())
		case s.err != nil:
			return nil, s.err
		}
		pause, retry := retryable(err)
		err = fault.DownloadFailed.Errorf("downloading %s: %w", Display(req.URL), err)
		if !retry || attempt == attempts {
			return nil, err
		}
		if req.OnRetry != nil {
			req.OnRetry(err)
		}
		select {
		case <-time.After(max(pause, wait+rand.N(wait/2+1))):
		case <-ctx.Done():
		}
		wait *= 2
	}
}

func retryable(err error) (pause time.Duration, retry bool) {
	if status, ok := errors.AsType[*StatusError](err); ok {
		busy := status.Code == http.StatusRequestTimeout || status.Code == http.StatusTooManyRequests
		return status.retryAfter, busy || (status.Code >= 500 && status.Code != http.StatusNotImplemented)
	}
	_, final := errors.AsType[finalError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	lookup, _ := errors.AsType[*net.DNSError](err)
	return 0, !final && !untrusted && !errors.Is(err, http.ErrSchemeMismatch) && (lookup == nil || !lookup.IsNotFound)
}

func (c *Client) attempt(ctx context.Context, req Request, s *sink) (source *url.URL, err error) {
	stall := cmp.Or(c.Stall, time.Minute)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(stall, cancel)
	defer watchdog.Stop()
	defer func() {
		// The cause is dropped: to the caller, a timeout here is not their context's.
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("the server sent nothing for %s", stall)
		} else if errors.Is(err, context.DeadlineExceeded) {
			err = errors.New(err.Error())
		}
	}()

	resp, err := c.get(ctx, req, s)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if err := s.begin(resp); err != nil {
		return nil, err
	}
	if req.OnHeader != nil {
		req.OnHeader(resp.Header)
	}
	total := int64(0)
	if resp.ContentLength > 0 {
		total = s.size + resp.ContentLength
	}
	buffer := make([]byte, 64<<10)
	for {
		n, err := resp.Body.Read(buffer)
		if max(total, s.size+int64(n)) > req.Limit {
			return nil, finalError{fmt.Errorf("it is larger than the limit of %d MiB", req.Limit>>20)}
		}
		watchdog.Stop() // a slow disk or callback is not the server's fault
		if s.write(buffer[:n]); s.err != nil {
			return nil, s.err
		}
		if errors.Is(err, io.EOF) {
			total = s.size
		}
		if req.OnProgress != nil {
			req.OnProgress(s.size, total)
		}
		watchdog.Reset(stall)
		if errors.Is(err, io.EOF) {
			return resp.Request.URL, nil
		} else if err != nil {
			return nil, fmt.Errorf("the reply broke off after %d bytes: %w", s.size, err)
		}
	}
}

func (c *Client) get(ctx context.Context, req Request, s *sink) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, req.URL.String(), nil)
	if err != nil {
		return nil, finalError{errors.New("it is not a valid URL")}
	}
	request.Header.Set("User-Agent", "tfsafe")
	if req.Token != "" && req.URL.User == nil {
		request.Header.Set("Authorization", "Bearer "+req.Token)
	}
	s.prepare(request.Header)
	resp, err := c.client().Do(request)
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return nil, wrapper.Err // the wrapper quotes the URL, query and all
	} else if err != nil {
		return nil, err
	}
	if resp.Request == nil { // a caller's own transport may leave it out
		resp.Request = request
	}
	return resp, nil
}

func (c *Client) client() *http.Client {
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}}
	if c.HTTP != nil {
		client = *c.HTTP
	}
	theirs := client.CheckRedirect
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		first := via[0].URL
		switch {
		case len(via) >= maxRedirects:
			return finalError{errors.New("too many redirects")}
		case first.Scheme == "https" && next.URL.Scheme != "https":
			return finalError{fmt.Errorf("refusing a redirect to %s, which is not encrypted", Display(next.URL))}
		}
		next.Header.Del("Referer")
		if next.URL.Host != first.Host { // net/http would let it go to a subdomain or another port
			next.Header.Del("Authorization")
		} else if next.URL.User == nil {
			next.URL.User = first.User
		}
		if theirs != nil {
			return theirs(next, via)
		}
		return nil
	}
	return &client
}

func statusError(resp *http.Response) error {
	seconds, _ := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 32)
	return &StatusError{Code: resp.StatusCode, retryAfter: min(time.Duration(seconds)*time.Second, maxRetryAfter)}
}
