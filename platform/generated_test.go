//go:build linux

package platform_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tfsafe/tfsafe/internal/testing/testenv"
	"github.com/tfsafe/tfsafe/platform"
)

func joined(least, most int, parts ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), least, most), func(chosen []string) string { return strings.Join(chosen, "") })
}

// generatedScript fills the holes of a few commands with texts, patterns, words and arithmetic.
func generatedScript(t *rapid.T) string {
	holes := map[string]*rapid.Generator[string]{
		"TEXT":    joined(0, 6, "a", "b", "ab", " ", ":", "/", "*", "(", ")", "[", "]", "-", `\`, "&"),
		"PATTERN": joined(1, 3, "a", "b", "*", "?", "[ab]", "[!a]", `"$y"`, "$y", `\*`, `"("`, `'[a]'`, ":", "[[:space:]]"),
		"WORD": joined(1, 3, "$x", `"$x"`, "$y", `"$@"`, "$@", "$*", `"$*"`, `"${a[@]}"`, "${a[*]}", `""`, "w", `\ `, "${n:-$x}", `${n:-"$y" z}`,
			`"${x:+$y}"`, `${y:+"$@"}`, `$(printf %s "$x")`, "${x:1:2}", `"${@:2}"`, "${#x}", `"${a[@]#a}"`),
		"NUMBER":   rapid.SampledFrom([]string{"0", "1", "7", "-3", "010", "0x1f", "i", "i++", "--i", "(i+=2)", "!i", "~i", "(1?i:4)"}),
		"OPERATOR": rapid.SampledFrom([]string{"+", "-", "*", "/", "%", "<", "==", "&&", "||", "&", "^", "|", ","}),
		"SPLIT":    rapid.SampledFrom([]string{`' '`, `:`, `': '`, `''`, `'a/'`}),
		"STEP": rapid.SampledFrom([]string{
			"true", "false", "! true", "false && :", "false || false", "(false; echo a)", "v=$(false; echo b)", "false | true", "{ false; echo c; }", "return 3",
			"for k in 1 2; do false && break; done", "[[ a == b ]]", "((0))", "local v=$(false)",
		}),
	}
	script := `x='TEXT'; y='TEXT'; set -f -- 'TEXT' 'TEXT'; a=('TEXT' 'TEXT'); IFS=SPLIT; i=2; ` + rapid.SampledFrom([]string{
		`printf '<%s>' WORD WORD; v=WORD; echo "[$v]"`,
		`printf '<%s>' "${x#PATTERN}" "${x##PATTERN}" "${x%PATTERN}" "${x%%PATTERN}" "${x/PATTERN/$y}" "${x//PATTERN/"$y"}"`,
		`case $x in PATTERN) echo one;; PATTERN) echo two;; esac; [[ $x == PATTERN ]]`,
		`read -r p q <<< "$x$y"; read -a r <<< "$x$y."; printf '<%s>' "$p" "$q" "${r[@]}"`,
		`echo "$((NUMBER OPERATOR NUMBER OPERATOR NUMBER)) $i"`,
		`trap 'echo trap $?' ERR; f() { STEP; echo $?; STEP; }; f; set -eo pipefail; if f; then echo yes; fi; f; echo end`,
	}).Draw(t, "command")
	for _, hole := range []string{"TEXT", "PATTERN", "WORD", "NUMBER", "OPERATOR", "SPLIT", "STEP"} {
		for strings.Contains(script, hole) {
			script = strings.Replace(script, hole, holes[hole].Draw(t, hole), 1)
		}
	}
	return script
}

func TestEmbeddedShellAgreesOnGeneratedScripts(t *testing.T) {
	rounds := 300
	if testenv.IsLong() {
		rounds = 6000
	}
	dir := t.TempDir()
	refused := 0
	for seed := range rounds {
		script := rapid.Custom(generatedScript).Example(seed)
		got, err := underEmbedded(t, dir, script)
		if err != nil {
			require.ErrorIs(t, err, platform.ErrNoInterpreter, script)
			require.ErrorContains(t, err, "is not supported", script)
			refused++
			continue
		}
		if want := underBash(t, dir, script); want.Stdout != got.Stdout || want.Code != got.Code {
			t.Errorf("%s\nbash: %v\nours: %v", script, want, got)
		}
	}
	require.Less(t, refused, rounds/10)
}
