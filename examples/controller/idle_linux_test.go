package main

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe"
)

// check has an object planned.
func (c *cluster) check(t testing.TB, name string) {
	value := rand.Text()
	c.annotate(t, name, checkAnnotation, value)
	eventually(t, func(collect *assert.CollectT) { assert.Equal(collect, value, c.get(t, name).Status.Check) })
}

// endInterval makes an object's check due, and waits for it.
func (c *cluster) endInterval(t testing.TB, name string) {
	patch := fmt.Appendf(nil, `{"status": {"checkedAt": "2000-01-01T00:00:00Z", "requeue": %q}}`, rand.Text())
	require.NoError(t, c.Status().Patch(t.Context(), c.get(t, name), client.RawPatch(types.MergePatchType, patch)))
	eventually(t, func(collect *assert.CollectT) { assert.Greater(collect, c.get(t, name).Status.CheckedAt.Year(), 2000) })
}

func (d *day) idleness(t *testing.T) {
	const name = "idle"
	d.create(t, name, dayShard)
	d.awaitConverged(t, name)
	eventually(t, func(collect *assert.CollectT) { // An earlier scene may still be cleared up.
		d.pod.network.takeCosts()
		d.check(t, name)
		own, _ := d.pod.network.takeCosts()
		assert.Equal(collect, 1, own.lists, "only the look for stray parts of the state")
	})

	// The first interval's plan is what the second's quick check replays.
	for _, want := range []tfsafe.CheckKind{tfsafe.CheckFull, tfsafe.CheckQuick} {
		d.endInterval(t, name)
		assert.Equal(t, want, d.get(t, name).Status.CheckKind)
	}
	before := d.awaitConverged(t, name)
	d.cloud.Delete(t, before)
	d.endInterval(t, name)
	assert.NotEqual(t, before, d.awaitConverged(t, name))
	d.remove(t, name)
}

// BenchmarkIdleReconcile plans one object that has nothing to change. The rest of the fleet are copies of it and of
// all its Secrets, which are not due.
func BenchmarkIdleReconcile(b *testing.B) {
	for _, size := range []int{50, 500} {
		b.Run(fmt.Sprint(size, " objects"), func(b *testing.B) {
			const name, shard = "measured", "bench"
			c := newCluster(b)
			p := c.startPod(b, shard, time.Hour)
			c.create(b, name, shard)
			c.awaitConverged(b, name)
			p.terminate(b)
			c.multiply(b, c.get(b, name), size-1)
			p = p.startContainer(b)
			for range 3 { // A new leader may look at the object twice.
				c.check(b, name)
			}

			p.network.takeCosts()
			allocated := p.metric(b, "go_memstats_alloc_bytes_total")
			// A scrape allocates too, the more so in a larger fleet.
			scraping := p.metric(b, "go_memstats_alloc_bytes_total") - allocated
			for b.Loop() {
				c.check(b, name)
			}
			allocated = p.metric(b, "go_memstats_alloc_bytes_total") - allocated - 2*scraping
			own, terraforms := p.network.takeCosts()
			for unit, total := range map[string]float64{
				"own-requests": float64(own.requests), "own-lists": float64(own.lists), "MB-allocated": allocated / 1e6,
				"terraform-requests": float64(terraforms.requests), "terraform-lists": float64(terraforms.lists),
			} {
				b.ReportMetric(total/float64(b.N), unit+"/op")
			}
			b.ReportMetric(p.metric(b, "process_resident_memory_bytes")/1e6, "MB-resident")
		})
	}
}

func (c *cluster) multiply(t testing.TB, original *TerraformDeployment, copies int) {
	var kept corev1.SecretList
	require.NoError(t, c.List(t.Context(), &kept, client.InNamespace("tfsafe")))
	for i := range copies {
		object := original.deepCopy()
		object.ObjectMeta = metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("copy-", i), Labels: original.Labels}
		require.NoError(t, c.Create(t.Context(), object))
		object.Status = original.Status
		require.NoError(t, c.Status().Update(t.Context(), object))
		require.NoError(t, c.Create(t.Context(), outputsSecret(object)))
		for _, secret := range kept.Items {
			labels := map[string]string{}
			for label := range secret.Labels {
				labels[label] = object.Name
			}
			secret.ObjectMeta = metav1.ObjectMeta{Namespace: "tfsafe", Name: object.Name + "-" + secret.Name, Labels: labels}
			require.NoError(t, c.Create(t.Context(), &secret))
		}
	}
}

func (p pod) metric(t testing.TB, name string) float64 {
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(p.scrape(t))
	require.NotNil(t, match, name)
	value, err := strconv.ParseFloat(match[1], 64)
	require.NoError(t, err)
	return value
}
