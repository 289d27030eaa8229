package backendhttp

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/state/location"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// Server is that of an http backend. An error of its methods matches [errors.ErrUnsupported]
// if the server does not let this caller do that.
type Server struct {
	at     *location.Location
	client *retryablehttp.Client
}

// Connect makes no request.
func Connect(at *location.Location, env map[string]string) (*Server, error) {
	insecure, _ := strconv.ParseBool(at.Setting("skip_cert_verification"))
	plain, err := Transport{
		CA: at.Setting("client_ca_certificate_pem"), Certificate: at.Setting("client_certificate_pem"),
		Key: at.Setting("client_private_key_pem"), Insecure: insecure, Env: env,
	}.Client()
	if err != nil {
		return nil, err
	}
	plain.CheckRedirect = followIfUnchanged
	client := retryablehttp.NewClient()
	client.HTTPClient = plain
	client.Logger = nil
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	client.RetryMax, _ = strconv.Atoi(cmp.Or(at.Setting("retry_max"), env["TF_HTTP_RETRY_MAX"], "2")) // Init has checked it.
	return &Server{at, client}, nil
}

// followIfUnchanged follows a redirect unless that turns the request into a GET.
func followIfUnchanged(next *http.Request, earlier []*http.Request) error {
	if next.Method != earlier[0].Method || len(earlier) >= 10 {
		return http.ErrUseLastResponse
	}
	return nil
}

// Get returns what is at an address, which is nothing if the server has no record there.
func (s *Server) Get(ctx context.Context, what, address string) ([]byte, error) {
	return s.do(ctx, what, http.MethodGet, address, nil)
}

// Put stores a state as Terraform does.
func (s *Server) Put(ctx context.Context, what, address string, state []byte) error {
	_, err := s.do(ctx, what, cmp.Or(s.at.Setting("update_method"), http.MethodPost), address, state)
	return err
}

// Delete removes the record at an address, if there is one.
func (s *Server) Delete(ctx context.Context, what, address string) error {
	_, err := s.do(ctx, what, http.MethodDelete, address, nil)
	return err
}

// WhileLocked calls work while it holds the state's lock under that ID, if the state has a lock.
func (s *Server) WhileLocked(ctx context.Context, id, operation string, work func() error) error {
	if s.at.Setting("lock_address") == "" || s.at.Setting("unlock_address") == "" {
		return work()
	}
	lock, _ := json.Marshal(map[string]string{ // Texts always encode.
		"ID": id, "Operation": operation, "Who": "tfsafe", "Created": time.Now().UTC().Format(time.RFC3339), "Info": "", "Version": "", "Path": "",
	})
	if _, err := s.do(ctx, "locking the state", cmp.Or(s.at.Setting("lock_method"), "LOCK"), s.at.Setting("lock_address"), lock); err != nil {
		return err
	}
	workErr := work()
	afterwards, stop := context.WithTimeout(context.WithoutCancel(ctx), unlockTime)
	defer stop()
	_, err := s.do(afterwards, "unlocking the state", cmp.Or(s.at.Setting("unlock_method"), "UNLOCK"), s.at.Setting("unlock_address"), lock)
	return errors.Join(workErr, err)
}

// maxLockSize bounds what is read of a lock's holder.
const maxLockSize = 64 << 10

// LockedError is a server's refusal because of a lock.
type LockedError struct {
	// Holder is as much as the server has told of it.
	Holder struct {
		ID      string
		Created time.Time
	}
	message string
}

func (e *LockedError) Error() string { return e.message }

// unlockTime is how long an unlock gets, also after a cancel.
const unlockTime = 5 * time.Second

// do returns the body of a success. what starts the message of an error.
func (s *Server) do(ctx context.Context, what, method, address string, body []byte) ([]byte, error) {
	request, err := retryablehttp.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, Unreachable(what, err)
	}
	request.Header.Set("Cache-Control", "no-cache")
	for name, value := range s.at.Texts("headers") {
		request.Header.Set(name, value)
	}
	if user := s.at.Setting("username"); user != "" {
		request.SetBasicAuth(user, s.at.Setting("password"))
	}
	if body != nil {
		sum := md5.Sum(body)
		request.Header.Set("Content-MD5", base64.StdEncoding.EncodeToString(sum[:]))
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, Unreachable(what, err)
	}
	defer response.Body.Close()
	status := response.StatusCode
	switch {
	case status/100 == 2:
		reply, err := bounded.ReadAll(response.Body, statefile.MaxSize)
		if err != nil {
			return nil, Unreachable(what, err)
		}
		return reply, nil
	case body == nil && (status == http.StatusNotFound || status == http.StatusGone):
		return nil, nil
	case status == http.StatusConflict, status == http.StatusLocked:
		locked := &LockedError{message: what + ": the server answered " + response.Status}
		reply, _ := bounded.ReadAll(response.Body, maxLockSize)
		_ = json.Unmarshal(reply, &locked.Holder) // A server need not name the holder.
		return nil, fault.StateLocked.Wrap(locked)
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= 500 && status != http.StatusNotImplemented:
		return nil, fault.BackendUnreachable.Errorf("%s: the server answered %s", what, response.Status)
	default:
		return nil, fmt.Errorf("%s: the server answered %s with %s: %w", what, method, response.Status, errors.ErrUnsupported)
	}
}
