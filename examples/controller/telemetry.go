package main

import (
	"cmp"
	"context"
	"os"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tfsafe/tfsafe"
	"github.com/tfsafe/tfsafe/exec"
)

// telemetry turns the engine's events into metrics and spans.
type telemetry struct {
	phases    *prometheus.HistogramVec
	resources *prometheus.CounterVec
}

func newTelemetry(registry prometheus.Registerer) *telemetry {
	return &telemetry{
		phases: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name: "tfsafe_phase_seconds", Help: "How long each phase of a run took.", Buckets: prometheus.ExponentialBuckets(0.01, 4, 10),
		}, []string{"phase", "reason"}),
		resources: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
			Name: "tfsafe_resource_changes_total", Help: "Changes of resources that have ended.",
		}, []string{"action", "stage"}),
	}
}

// observe is the engine's OnEvent. Its context carries the reconcile's span.
func (t *telemetry) observe(ctx context.Context, event tfsafe.Event) {
	switch resource := event.Resource; event.Kind {
	case tfsafe.EventPhaseEnd:
		t.phases.WithLabelValues(string(event.Phase), cmp.Or(tfsafe.Reason(event.Err), "OK")).Observe(event.Elapsed.Seconds())
		_, span := otel.Tracer(group).Start(ctx, string(event.Phase), trace.WithTimestamp(time.Now().Add(-event.Elapsed)))
		if event.Err != nil {
			span.SetStatus(codes.Error, tfsafe.Reason(event.Err))
		}
		span.End()
	case tfsafe.EventResource:
		if resource.Stage == exec.Done || resource.Stage == exec.Failed {
			t.resources.WithLabelValues(string(resource.Action), string(resource.Stage)).Inc()
		}
	case tfsafe.EventNotice, tfsafe.EventRecovered, tfsafe.EventWarning:
		trace.SpanFromContext(ctx).AddEvent(event.Message)
	}
}

// readiness reads each object's condition from the cache as it is scraped, so a deleted object leaves no series behind.
type readiness struct {
	cache client.Reader
	shard string
}

var readyMetric = prometheus.NewDesc("tfsafe_object_ready", "Whether an object is ready. stalled is true while it needs a person.",
	[]string{"namespace", "name", "reason", "stalled"}, nil)

func (readiness) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- readyMetric }

func (r readiness) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var list TerraformDeploymentList
	_ = r.cache.List(ctx, &list, client.UnsafeDisableDeepCopy) // There is nothing to tell until the cache is filled.
	for _, object := range list.Items {
		conditions := object.Status.Conditions
		condition := cmp.Or(meta.FindStatusCondition(conditions, ready), &metav1.Condition{Reason: "Pending"})
		if object.Labels[shardLabel] != r.shard && condition.Reason != noController { // Its own controller tells of it.
			continue
		}
		value := 0.0
		if condition.Status == metav1.ConditionTrue {
			value = 1
		}
		needsPerson := strconv.FormatBool(meta.IsStatusConditionTrue(conditions, stalled))
		metrics <- prometheus.MustNewConstMetric(readyMetric, prometheus.GaugeValue, value, object.Namespace, object.Name, condition.Reason, needsPerson)
	}
}

func startReconcileSpan(ctx context.Context, object string) (context.Context, trace.Span) {
	return otel.Tracer(group).Start(ctx, "reconcile", trace.WithAttributes(attribute.String("object", object)))
}

// exportSpans sends them to the collector in OTEL_EXPORTER_OTLP_ENDPOINT, if that is set.
func exportSpans(ctx context.Context) (flush func(), err error) {
	if os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") == "" {
		return func() {}, nil
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
	otel.SetTracerProvider(provider)
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = provider.Shutdown(ctx) // spans are not worth a late exit
	}, nil
}
