package inputs

import (
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func resolved(t *testing.T, config Config, d Deployment) *Inputs {
	d.ID += "app"
	in, err := Resolve(config, d, &Secrets{})
	require.NoError(t, err)
	return in
}

func TestEveryFieldIsClassed(t *testing.T) {
	var fields []string
	for prefix, inputs := range map[string]reflect.Type{"": reflect.TypeFor[Deployment](), "Config.": reflect.TypeFor[Config]()} {
		for field := range inputs.Fields() {
			fields = append(fields, prefix+field.Name)
		}
	}
	classes := resolved(t, Config{}, Deployment{}).classes()
	assert.ElementsMatch(t, fields, slices.Collect(maps.Keys(classes)), "say in Inputs.classes which hashes cover each field")
	for field, c := range classes {
		covered := c.approval != nil || c.lastCheck != nil || c.pool != nil
		assert.NotEqual(t, covered, c.why != "", "%s needs either a hash or a reason", field)
	}
}

func TestMaxAgeYieldsToExactlyTheFieldsThatForceAPlan(t *testing.T) {
	classes := resolved(t, Config{}, Deployment{}).classes()
	for field := range reflect.TypeFor[Deployment]().Fields() {
		d := Deployment{MaxAge: time.Hour}
		value := reflect.ValueOf(&d).Elem().FieldByIndex(field.Index)
		switch value.Kind() {
		case reflect.Bool:
			value.SetBool(true)
		case reflect.String:
			value.SetString("set")
		case reflect.Int, reflect.Int64:
			value.SetInt(1)
		case reflect.Slice:
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
		case reflect.Map:
			value.Set(reflect.MakeMap(field.Type))
			value.SetMapIndex(reflect.Zero(field.Type.Key()), reflect.Zero(field.Type.Elem()))
		default:
			require.False(t, classes[field.Name].forcesPlan, "teach this test to set %s", field.Name)
		}
		assert.Equal(t, classes[field.Name].forcesPlan, !d.MayRepeatCheck(), field.Name)
	}
}

func TestEachHashSeesWhatItMust(t *testing.T) {
	type hashes struct{ approval, lastCheck, pool bool }
	env := func(name, value string) Deployment { return Deployment{Env: map[string]string{name: value}} }
	provider := func(name string, value any) Deployment {
		return Deployment{Providers: map[string]map[string]any{"aws": {name: value}}}
	}
	file := func(content string) Deployment {
		return Deployment{CredentialFiles: map[string][]byte{"KUBECONFIG": []byte(content)}}
	}
	for name, c := range map[string]struct {
		before, after Deployment
		differ        hashes
	}{
		"a region":               {env("AWS_REGION", "a"), env("AWS_REGION", "b"), hashes{true, true, true}},
		"a rotated login":        {env("API_TOKEN", "a"), env("API_TOKEN", "b"), hashes{false, true, true}},
		"bytes that are no text": {env("API_TOKEN", "\xfe"), env("API_TOKEN", "\xff"), hashes{false, true, true}},
		"a provider's setting":   {provider("region", "a"), provider("region", "b"), hashes{true, true, false}},
		"a provider's login":     {provider("password", "a"), provider("password", "b"), hashes{false, true, false}},
		"a file's server":        {file("server: https://a"), file("server: https://b"), hashes{true, true, true}},
		"a file's token":         {file("token: a"), file("token: b"), hashes{false, true, true}},
		"an import":              {Deployment{}, Deployment{Imports: map[string]string{"a.b": "1"}}, hashes{true, true, false}},
		"empty in place of nil":  {Deployment{}, Deployment{Secrets: []string{}, Imports: map[string]string{}}, hashes{}},
		"parallelism":            {Deployment{}, Deployment{Parallelism: 3}, hashes{}},
	} {
		before := resolved(t, Config{}, c.before)
		after := resolved(t, Config{}, c.after)
		assert.Equal(t, c.differ, hashes{
			before.ForApproval() != after.ForApproval(), before.ForLastCheck() != after.ForLastCheck(), before.ForPool() != after.ForPool(),
		}, name)
	}
}
