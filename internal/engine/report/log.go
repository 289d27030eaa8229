package report

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"

	"github.com/tfsafe/tfsafe/internal/redact"
)

// Log writes a line of Terraform's to the caller's log.
func (r *Reporter) Log(ctx context.Context, line string) {
	if r.log == nil {
		return
	}
	line = r.Secrets.Text(redact.New(redact.InURL(line)).Text(line))
	if _, err := io.WriteString(r.log, strings.TrimRight(line, "\r\n")+"\n"); err != nil {
		r.log = nil
		r.Notify(ctx, "the rest of the log is lost: %v", err)
	}
}

// StartDebugLog makes the private file that Terraform writes its own log to. That log can quote
// any value, so it is passed on only when the secrets that a command has made are known.
func (r *Reporter) StartDebugLog(path string) error {
	r.debugLog = path
	return os.WriteFile(path, nil, 0o600)
}

// FlushDebugLog passes on what Terraform has logged since the last time.
func (r *Reporter) FlushDebugLog(ctx context.Context) {
	file, err := os.Open(r.debugLog)
	if err != nil {
		return
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	for err == nil {
		var line string
		line, err = reader.ReadString('\n')
		if line != "" {
			r.Log(ctx, line)
		}
	}
	_ = os.Truncate(r.debugLog, 0) // at worst some lines come twice
}

// WithholdDebugLog drops the log of an apply whose new secrets could not be learnt.
func (r *Reporter) WithholdDebugLog(ctx context.Context) {
	if err := os.Truncate(r.debugLog, 0); err == nil {
		r.Log(ctx, "The apply's debug log is withheld, as it may hold a sensitive value.")
	}
}
