package testservers

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
)

// AzureAccount is the one storage account.
const AzureAccount = "tfsafetest"

// Azure is Azurite's blob service, in memory. It checks the account's key.
type Azure struct {
	*process
	AccessKey string

	address *url.URL
	key     []byte
}

// StartAzure returns one without containers.
func StartAzure(t testing.TB) *Azure {
	t.Helper()
	a := &Azure{key: []byte(rand.Text())}
	a.AccessKey = base64.StdEncoding.EncodeToString(a.key)
	a.process = start(t, func(string) launch {
		port := freePorts(t, 1)[0]
		a.address = &url.URL{Scheme: "http", Host: loopback + ":" + port}
		return launch{
			program: "azurite", path: testenv.Emulator(t, "azurite-blob"), env: []string{"AZURITE_ACCOUNTS=" + AzureAccount + ":" + a.AccessKey},
			args: []string{"--blobHost", loopback, "--blobPort", port, "--inMemoryPersistence", "--skipApiVersionCheck", "--disableTelemetry", "--silent"},
			ready: func() error {
				_, err := a.call(http.MethodGet, "", url.Values{"comp": {"list"}}, nil)
				return err
			},
		}
	})
	return a
}

// Env leads the azurerm backend here, which has no setting for an address. Each request first
// goes to intercept, unless that is nil, which reports whether it has answered.
func (a *Azure) Env(t testing.TB, intercept func(http.ResponseWriter, *http.Request) bool) map[string]string {
	azurite := httputil.NewSingleHostReverseProxy(a.address)
	azurite.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return impersonate(t, AzureAccount+".blob.core.windows.net", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if intercept == nil || !intercept(w, request) {
			azurite.ServeHTTP(w, request)
		}
	}))
}

// call signs a request without a body with the account's key.
func (a *Azure) call(method, path string, query url.Values, headers map[string]string) ([]byte, error) {
	all := map[string]string{"x-ms-date": time.Now().UTC().Format(http.TimeFormat), "x-ms-version": "2023-11-03"}
	maps.Copy(all, headers)
	header := http.Header{}
	signature := hmac.New(sha256.New, a.key)
	fmt.Fprint(signature, method+strings.Repeat("\n", 12))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		header.Set(name, all[name])
		fmt.Fprintf(signature, "%s:%s\n", name, all[name])
	}
	path = "/" + AzureAccount + "/" + path
	fmt.Fprint(signature, "/"+AzureAccount+path)
	for _, name := range slices.Sorted(maps.Keys(query)) {
		fmt.Fprintf(signature, "\n%s:%s", name, query.Get(name))
	}
	header.Set("Authorization", "SharedKey "+AzureAccount+":"+base64.StdEncoding.EncodeToString(signature.Sum(nil)))
	return call(plainClient(), method, a.address.String()+path+"?"+query.Encode(), "", header)
}

func (a *Azure) do(t testing.TB, method, path string, query url.Values, headers map[string]string) []byte {
	t.Helper()
	reply, err := a.call(method, path, query, headers)
	require.NoError(t, err)
	return reply
}

// Container creates a container, and returns its name.
func (a *Azure) Container(t testing.TB) string {
	name := "c-" + strings.ToLower(rand.Text())
	a.do(t, http.MethodPut, name, url.Values{"restype": {"container"}}, nil)
	return name
}

// Blobs lists a container.
func (a *Azure) Blobs(t testing.TB, container string) []string {
	var list struct {
		Names []string `xml:"Blobs>Blob>Name"`
	}
	require.NoError(t, xml.Unmarshal(a.do(t, http.MethodGet, container, url.Values{"restype": {"container"}, "comp": {"list"}}, nil), &list))
	return list.Names
}

// Get returns a blob's content.
func (a *Azure) Get(t testing.TB, container, blob string) string {
	return string(a.do(t, http.MethodGet, container+"/"+blob, nil, nil))
}

// Delete removes a blob.
func (a *Azure) Delete(t testing.TB, container, blob string) {
	a.do(t, http.MethodDelete, container+"/"+blob, nil, nil)
}

// Lease takes a lease without an end, and leaves no word of its holder.
func (a *Azure) Lease(t testing.TB, container, blob string) {
	a.do(t, http.MethodPut, container+"/"+blob, url.Values{"comp": {"lease"}}, map[string]string{"x-ms-lease-action": "acquire", "x-ms-lease-duration": "-1"})
}

// BreakLease does what "az storage blob lease break" does.
func (a *Azure) BreakLease(t testing.TB, container, blob string) {
	a.do(t, http.MethodPut, container+"/"+blob, url.Values{"comp": {"lease"}}, map[string]string{"x-ms-lease-action": "break"})
}
