package bench_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe"
	et "github.com/tfsafe/tfsafe/internal/testing/enginetest"
	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/internal/testing/testprovider"
)

// farStash takes so long for each call.
type farStash struct {
	tfsafe.Stash
	latency time.Duration
}

func (s farStash) Put(ctx context.Context, id, name string, data []byte) error {
	time.Sleep(s.latency)
	return s.Stash.Put(ctx, id, name, data)
}

func (s farStash) Get(ctx context.Context, id, name string) ([]byte, error) {
	time.Sleep(s.latency)
	return s.Stash.Get(ctx, id, name)
}

func (s farStash) List(ctx context.Context, id string) ([]string, error) {
	time.Sleep(s.latency)
	return s.Stash.List(ctx, id)
}

func (s farStash) Delete(ctx context.Context, id, name string) error {
	time.Sleep(s.latency)
	return s.Stash.Delete(ctx, id, name)
}

// BenchmarkGrowthInStashLatency is the whole of a deploy that creates 500 objects.
func BenchmarkGrowthInStashLatency(b *testing.B) {
	for _, latency := range []time.Duration{0, 100 * time.Millisecond} {
		b.Run(latency.String(), func(b *testing.B) {
			for b.Loop() {
				config := et.Config(b, testenv.Terraform(b))
				config.Install.ProviderMirrors = []string{testprovider.Mirror(b)}
				engine, err := tfsafe.New(config)
				require.NoError(b, err)
				cloud := testprovider.NewCloud(b)
				d := et.Inline(testprovider.Require + `
resource "tally_object" "n" {
  count = 500
  name  = "n"
}`)
				_, d.Backend = et.GitLab(b)
				d.Env = cloud.Env()
				d.Stash = farStash{tfsafe.DirStash(b.TempDir()), latency}
				_, err = engine.Deploy(b.Context(), d)
				require.NoError(b, err)
				require.Len(b, cloud.IDs("n"), 500)
			}
		})
	}
}
