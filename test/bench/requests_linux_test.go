package bench_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// requestLog has the time of each request that has reached a cloud.
type requestLog struct {
	mu    sync.Mutex
	times []time.Time
}

// before returns a server, not yet started, that notes each request and passes it on to the cloud.
func (l *requestLog) before(b *testing.B, cloud string, transport *http.Transport) *httptest.Server {
	target, err := url.Parse(cloud)
	require.NoError(b, err)
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(request *httputil.ProxyRequest) {
		request.SetURL(target)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.times = append(l.times, time.Now())
	}})
	b.Cleanup(transport.CloseIdleConnections)
	b.Cleanup(server.Close)
	return server
}

func (l *requestLog) between(start, end time.Time) (count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, at := range l.times {
		if at.After(start) && at.Before(end) {
			count++
		}
	}
	return count
}
