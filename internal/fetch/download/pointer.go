package download

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/tfsafe/tfsafe/internal/fault"
)

// Pointer asks a module registry where a package is. The answer comes in the
// header X-Terraform-Get, or as the location in a JSON body.
func (c *Client) Pointer(ctx context.Context, req Request) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.Stall, time.Minute))
	defer cancel()
	resp, err := c.get(ctx, req, &sink{})
	if err == nil {
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNoContent {
			err = statusError(resp)
		}
	}
	if err != nil {
		return "", fault.DownloadFailed.Errorf("asking %s: %w", Display(req.URL), err)
	}
	var body struct{ Location string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, DocumentLimit)).Decode(&body) // there may be none
	if location := cmp.Or(body.Location, resp.Header.Get("X-Terraform-Get")); location != "" {
		return location, nil
	}
	return "", fault.DownloadFailed.Errorf("%s does not say where the module is", Display(req.URL))
}
