package address_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/address"
)

func TestAddressesAreSpeltAsTerraformDoes(t *testing.T) {
	for _, c := range []struct {
		text, child string
		want        address.Address
	}{
		{"a.b", "", address.Address{Text: "a.b", Resource: "a.b"}},
		{` a.b[ "x.y $${z}" ]`, "", address.Address{Text: `a.b["x.y $${z}"]`, Resource: "a.b", Keyed: true}},
		{"module.m[0].module.n", "", address.Address{Text: "module.m[0].module.n", Module: "m.n", Keyed: true}},
		{"data.a.b", "c", address.Address{Text: "module.c.data.a.b", Module: "c", Resource: "data.a.b"}},
		{"module.c.a.b", "c", address.Address{Text: "module.c.a.b", Module: "c", Resource: "a.b"}},
	} {
		got, err := address.Parse(c.text, c.child)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
	for _, text := range []string{"", "a", "module", "-lock=false", "a.b.c", "a.b[x]", "a[0].b", "a.b[0][1]", "a.b[1.5]", "data.a", "module[0].m", "a.b\n}", strings.Repeat("a.", 1<<20)} {
		_, err := address.Parse(text, "")
		assert.ErrorIs(t, err, fault.Invalid, "%.20s", text)
	}
}

func TestAnAddressContainsItsInstances(t *testing.T) {
	for instance, want := range map[string]bool{"module.m.a.b": true, "module.m[1].a.b": true, "module.more.a.b": false} {
		assert.Equal(t, want, address.Address{Text: "module.m"}.Contains(instance), instance)
	}
}
