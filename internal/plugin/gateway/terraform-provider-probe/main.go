// Command terraform-provider-probe is a provider for the gateway's tests, with one
// of each kind of thing that a provider can serve. Its file's name chooses how it
// speaks: protocol 6, protocol 5 ("probe5"), or like a provider from before the
// schema call became optional ("legacy").
//
// It notes each start, configuration and create in the file PROBE_LOG, with its process ID.
// It fails to start while PROBE_LOG.broken exists, and reads and creates nothing while
// PROBE_LOG.wait does. Its login counts as expired while PROBE_LOG.expired-PID exists.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
)

func main() {
	const address = "example.com/test/probe"
	note("start", "")
	if ordered("broken") {
		log.Fatal("probe was told not to start")
	}
	var err error
	switch name := filepath.Base(os.Args[0]); {
	case strings.Contains(name, "legacy"):
		server := &legacy{ProviderServer: providerserver.NewProtocol5(&probe{})()}
		err = tf5server.Serve(address, func() tfprotov5.ProviderServer { return server })
	case strings.Contains(name, "probe5"):
		err = tf5server.Serve(address, providerserver.NewProtocol5(&probe{}))
	default:
		err = tf6server.Serve(address, providerserver.NewProtocol6(&probe{}))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func ordered(order string) bool {
	_, err := os.Stat(os.Getenv("PROBE_LOG") + "." + order)
	return err == nil
}

func awaitLeave() {
	for noted := false; ordered("wait"); time.Sleep(5 * time.Millisecond) {
		if !noted {
			note("wait", "")
			noted = true
		}
	}
}

func note(event, detail string) {
	if file, err := os.OpenFile(os.Getenv("PROBE_LOG"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(file, event, os.Getpid(), detail)
		_ = file.Close()
	}
}

type legacy struct {
	tfprotov5.ProviderServer
	asked atomic.Bool
}

func (l *legacy) GetProviderSchema(ctx context.Context, req *tfprotov5.GetProviderSchemaRequest) (*tfprotov5.GetProviderSchemaResponse, error) {
	l.asked.Store(true)
	resp, err := l.ProviderServer.GetProviderSchema(ctx, req)
	if err == nil {
		resp.ServerCapabilities.GetProviderSchemaOptional = false
	}
	return resp, err
}

func (l *legacy) ConfigureProvider(ctx context.Context, req *tfprotov5.ConfigureProviderRequest) (*tfprotov5.ConfigureProviderResponse, error) {
	if !l.asked.Load() {
		log.Fatal("probe was configured before it was asked for its schema")
	}
	return l.ProviderServer.ConfigureProvider(ctx, req)
}
