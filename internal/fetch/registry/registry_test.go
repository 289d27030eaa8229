package registry_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fakeserver/testsite"
	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/fetch/download"
	"github.com/tfsafe/tfsafe/internal/fetch/registry"
	"github.com/tfsafe/tfsafe/internal/terraform/cliconfig"
)

func TestDiscovery(t *testing.T) {
	site := testsite.New(true)
	defer site.Close()
	site.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		assert.Equal(t, "Bearer token", r.Header.Get("Authorization"))
		return false
	})
	host := strings.TrimPrefix(site.URL, "https://")

	for name, c := range map[string]struct {
		document    string
		block       map[string]string
		want, wrong string
	}{
		"relative":              {document: `{"modules.v1": "/m/", "login.v1": {"client": "cli"}}`, want: site.URL + "/m/"},
		"absolute":              {document: `{"modules.v1": "https://other.test/m/"}`, want: "https://other.test/m/"},
		"another service":       {document: `{"providers.v1": "/p/"}`, wrong: "check the host"},
		"no document":           {wrong: "check the host"},
		"not HTTP":              {document: `{"modules.v1": "file:///m/"}`, wrong: "not an HTTP URL"},
		"a host block":          {document: `{"modules.v1": "/m/"}`, block: map[string]string{"modules.v1": "/own/"}, want: site.URL + "/own/"},
		"a block that lacks it": {document: `{"modules.v1": "/m/"}`, block: map[string]string{}, wrong: "host's block"},
	} {
		t.Run(name, func(t *testing.T) {
			site.Put("/.well-known/terraform.json", append([]byte(nil), c.document...))
			config := &cliconfig.Config{Tokens: map[string]string{host: "token"}}
			if c.block != nil {
				config.Services = map[string]map[string]string{host: c.block}
			}
			client := registry.Client{Downloader: &download.Client{HTTP: site.Client()}, Config: config}
			base, err := client.Discover(t.Context(), host, registry.Modules)
			if c.wrong != "" {
				require.ErrorIs(t, err, fault.DownloadFailed)
				assert.ErrorContains(t, err, c.wrong)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, base.String())
		})
	}
}
