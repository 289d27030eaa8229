package download_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
)

var quick = &download.Client{Backoff: time.Millisecond}

// serve passes the handler the number of the request, from 1.
func serve(t *testing.T, handle func(n int32, w http.ResponseWriter, r *http.Request)) (*url.URL, *atomic.Int32) {
	var count atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(count.Add(1), w, r) }))
	t.Cleanup(server.Close)
	u, err := url.Parse(server.URL + "/file")
	require.NoError(t, err)
	return u, &count
}

func TestWhatIsRetried(t *testing.T) {
	for status, want := range map[int]int32{401: 1, 403: 1, 404: 1, 206: 1, 408: 4, 429: 4, 500: 4, 503: 4} {
		u, count := serve(t, func(_ int32, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		u.User, u.RawQuery = url.UserPassword("hunter2", "hunter2"), "signature=hunter2"
		_, err := quick.Bytes(t.Context(), download.Request{URL: u})
		require.ErrorIs(t, err, fault.DownloadFailed)
		assert.ErrorContains(t, err, fmt.Sprint("/file: the server answered ", status))
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Equal(t, want, count.Load(), status)
	}
}

func TestABrokenDownloadResumesOnlyTheSameFile(t *testing.T) {
	first := bytes.Repeat([]byte("0123456789"), 1000)
	for etag, later := range map[string][]byte{`"one"`: first, `"two"`: []byte("a newer, shorter file")} {
		u, _ := serve(t, func(n int32, w http.ResponseWriter, r *http.Request) {
			if n == 1 {
				w.Header().Set("ETag", `"one"`)
				w.Header().Set("Content-Length", "10000")
				_, _ = w.Write(first[:4321])
				return
			}
			assert.Equal(t, "bytes=4321-", r.Header.Get("Range"))
			w.Header().Set("ETag", etag)
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(later))
		})
		path := filepath.Join(t.TempDir(), "file")
		sum, err := quick.File(t.Context(), download.Request{URL: u}, path)
		require.NoError(t, err)
		assert.Equal(t, testsite.SHA256(later), sum)
		written, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, later, written)
	}
}

func TestAnEndlessReplyIsCutOff(t *testing.T) {
	u, count := serve(t, func(_ int32, w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 1<<16))
		}
	})
	path := filepath.Join(t.TempDir(), "file")
	_, err := quick.File(t.Context(), download.Request{URL: u, Limit: 1 << 20}, path)
	assert.ErrorContains(t, err, "larger than the limit of 1 MiB")
	assert.EqualValues(t, 1, count.Load())
	assert.NoFileExists(t, path)
}

func TestAStallIsNotTheCallersCancellation(t *testing.T) {
	u, _ := serve(t, func(_ int32, _ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	for _, client := range []*download.Client{
		{Backoff: time.Millisecond, Stall: 20 * time.Millisecond},
		{Backoff: time.Millisecond, HTTP: &http.Client{Timeout: 20 * time.Millisecond}},
	} {
		_, err := client.Bytes(t.Context(), download.Request{URL: u})
		assert.Equal(t, fault.DownloadFailed, fault.Of(err))
		assert.NotErrorIs(t, err, context.Canceled)
		assert.NotErrorIs(t, err, context.DeadlineExceeded)
	}
}

func TestRedirects(t *testing.T) {
	elsewhere, _ := serve(t, func(_ int32, w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "got:", r.Header.Get("Authorization"), r.Referer())
	})
	u, _ := serve(t, func(n int32, w http.ResponseWriter, r *http.Request) {
		assert.NotEmpty(t, r.Header.Get("Authorization"))
		target := elsewhere.String()
		if n%2 == 1 {
			target = "http://" + r.Host + "/moved"
		}
		http.Redirect(w, r, target, http.StatusFound)
	})
	withPassword := *u
	withPassword.User = url.UserPassword("ci", "hunter2")
	for _, request := range []download.Request{{URL: u, Token: "hunter2"}, {URL: &withPassword}} {
		body, err := quick.Bytes(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, "got:", string(body))
	}

	secure := httptest.NewTLSServer(http.RedirectHandler(elsewhere.String(), http.StatusFound))
	defer secure.Close()
	u, err := url.Parse(secure.URL)
	require.NoError(t, err)
	_, err = (&download.Client{HTTP: secure.Client()}).Bytes(t.Context(), download.Request{URL: u})
	assert.ErrorContains(t, err, "not encrypted")
}
