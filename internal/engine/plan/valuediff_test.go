package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyWhatChangesIsMarked(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"1", "2", "~ a = 1 -> 2"},
		{"", "(known after apply)", "+ a = (known after apply)"},
		{`"x"`, "", `- a = "x"`},
		{`"{\"a\":1}"`, `"{\"a\": 1}"`, `~ a = "{\"a\":1}" -> "{\"a\": 1}"`},
		{"", `"x\n@@ y"`, "+ a =|    + x|    + @@ y"},
		{"[1,2,3,4,5,6]", "[1,2,3,4,5,0,6]", "~ a =|      ...|        3|        4|        5|    +   0|        6|      ]"},
		{`"{\"Action\":[\"get\"]}"`, `"{\"Action\":[\"get\",\"put\"]}"`, `~ a =|      {|        "Action": [|          "get"|    +     "put"|        ]|      }`},
		{`"x\ny"`, "(sensitive)", "~ a =|    - x|    - y|    + (sensitive)"},
	} {
		assert.Equal(t, c.want, strings.Join(valueLines("a", c.before, c.after), "|"))
	}
}
