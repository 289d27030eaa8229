package tfsafe

import (
	"bytes"
	"reflect"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe/internal/engine"
	"github.com/tfsafe/tfsafe/internal/engine/report"
)

// sample returns a value of that type which is not the zero value.
func sample(t reflect.Type) reflect.Value {
	for _, known := range []any{fstest.MapFS{}, &bytes.Buffer{}, DirStash("dir"), NewPool(PoolConfig{}), assert.AnError, true, "text", 1} {
		value := reflect.ValueOf(known)
		sameKind := value.Kind() == t.Kind() || t.Kind() == reflect.Interface || value.CanInt() && t.Kind() == reflect.Int64
		if sameKind && value.CanConvert(t) {
			return value.Convert(t)
		}
	}
	switch t.Kind() {
	case reflect.Map:
		return reflect.MakeMap(t)
	case reflect.Slice:
		return reflect.MakeSlice(t, 1, 1)
	case reflect.Func:
		return reflect.MakeFunc(t, nil)
	case reflect.Pointer:
		return reflect.New(t.Elem())
	default:
		value := reflect.New(t).Elem()
		value.Field(0).Set(sample(t.Field(0).Type))
		return value
	}
}

// assertEachFieldArrives sets one field at a time, so that one which goes to the wrong place is found too.
func assertEachFieldArrives[From, To any](t *testing.T, convert func(From) To) {
	for field := range reflect.TypeFor[From]().Fields() {
		var from From
		reflect.ValueOf(&from).Elem().FieldByIndex(field.Index).Set(sample(field.Type))
		arrived := reflect.ValueOf(convert(from)).FieldByName(field.Name)
		assert.True(t, arrived.IsValid() && !arrived.IsZero(), "%s.%s does not reach %s", reflect.TypeFor[From](), field.Name, reflect.TypeFor[To]())
	}
}

func TestEveryFieldCrossesToTheEngineAndBack(t *testing.T) {
	assertEachFieldArrives(t, Deployment.request)
	assertEachFieldArrives(t, Config.forEngine)
	assertEachFieldArrives(t, newEvent)
}

func TestTheEngineUsesTheExportedWords(t *testing.T) {
	assert.Equal(t,
		[]EventKind{EventPhaseStart, EventPhaseEnd, EventResource, EventDownload, EventNotice, EventRecovered, EventWarning},
		as[EventKind](report.EventPhaseStart, report.EventPhaseEnd, report.EventResource, report.EventDownload, report.EventNotice,
			report.EventRecovered, report.EventWarning))
	assert.Equal(t,
		[]Phase{PhaseWait, PhaseInstall, PhaseModule, PhaseInit, PhaseState, PhaseProviders, PhasePlan, PhaseApprove, PhaseApply},
		as[Phase](report.PhaseWait, report.PhaseInstall, report.PhaseModule, report.PhaseInit, report.PhaseState, report.PhaseProviders,
			report.PhasePlan, report.PhaseApprove, report.PhaseApply))
	assert.Equal(t,
		[]Health{HealthOK, HealthUnknown, HealthHandled, HealthFault},
		as[Health](engine.HealthOK, engine.HealthUnknown, engine.HealthHandled, engine.HealthFault))
}

func as[To, From ~string](words ...From) (converted []To) {
	for _, word := range words {
		converted = append(converted, To(word))
	}
	return converted
}
