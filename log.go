package tfsafe

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"

	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/redact"
	"github.com/tfsafe/tfsafe/internal/terraform/secretfile"
)

// logLevels are TF_LOG's.
var logLevels = []string{"", "TRACE", "DEBUG", "INFO", "WARN", "ERROR"}

// Log writes a line of Terraform's to the caller's log.
func (r *reporter) Log(ctx context.Context, line string) {
	if r.log == nil {
		return
	}
	line = r.secrets.Text(redact.New(redact.InURL(line)).Text(line))
	if _, err := io.WriteString(r.log, strings.TrimRight(line, "\r\n")+"\n"); err != nil {
		r.log = nil
		r.Notify(ctx, "the rest of the log is lost: %v", err)
	}
}

// startDebugLog has Terraform write its own log to a private file. That can quote any
// value, so it is passed on only when the secrets that a command has made are known.
func (c *call) startDebugLog() error {
	if c.deployment.LogLevel == "" {
		if c.purpose != engine.Maintaining { // where the caller may ask terraform-exec for a log
			// Or providers trace every call, for Terraform to parse and discard.
			c.inputs.Env["TF_LOG_SDK"] = "off"
		}
		return nil
	}
	c.inputs.Env["TF_LOG"], c.inputs.Env["TF_LOG_PATH"] = strings.ToUpper(c.deployment.LogLevel), c.dir.Path(secretfile.DebugLog)
	return os.WriteFile(c.dir.Path(secretfile.DebugLog), nil, 0o600)
}

func (c *call) flushDebugLog(ctx context.Context) {
	file, err := os.Open(c.dir.Path(secretfile.DebugLog))
	if err != nil {
		return
	}
	defer file.Close()
	for reader := bufio.NewReader(file); err == nil; {
		var line string
		if line, err = reader.ReadString('\n'); line != "" {
			c.report.Log(ctx, line)
		}
	}
	_ = os.Truncate(file.Name(), 0) // at worst some lines come twice
}

// withholdDebugLog is for an apply whose new secrets could not be learnt.
func (c *call) withholdDebugLog(ctx context.Context) {
	if os.Truncate(c.dir.Path(secretfile.DebugLog), 0) == nil {
		c.report.Log(ctx, "The apply's debug log is withheld, as it may hold a sensitive value.")
	}
}
