package wording_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/tfsafe/tfsafe/internal/terraform/wording"
)

const (
	recordedDir = "testdata/recorded"
	unrecorded  = "testdata/unrecorded.txtar"
	// prompt starts each command in a transcript.
	prompt = "$ "
)

// transcripts returns the sections of the archives that match a pattern, by name.
func transcripts(t *testing.T, pattern string) map[string]string {
	paths, _ := filepath.Glob(pattern)
	require.NotEmpty(t, paths, pattern)
	sections := map[string]string{}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		require.NoError(t, err)
		for _, file := range archive.Files {
			sections[filepath.Base(path)+": "+file.Name] = strings.ReplaceAll(string(file.Data), "\r\n", "\n")
		}
	}
	return sections
}

// outputsIn returns what each command of a transcript printed.
func outputsIn(transcript string) (outputs []string) {
	for _, command := range strings.Split("\n"+transcript, "\n"+prompt)[1:] {
		_, output, _ := strings.Cut(command, "\n")
		outputs = append(outputs, output)
	}
	return outputs
}

// messagesIn returns a transcript's messages in the form that Means takes.
func messagesIn(transcript string) (texts []string) {
	for _, output := range outputsIn(transcript) {
		for _, m := range wording.Parse(output) {
			texts = append(texts, m.Summary+": "+m.Detail)
		}
	}
	return texts
}

// codeIn returns the lines of source that a transcript's -json diagnostics quote.
func codeIn(transcript string) (code []string) {
	for line := range strings.Lines(transcript) {
		var m struct {
			Diagnostic struct{ Snippet struct{ Code string } }
		}
		if json.Unmarshal([]byte(line), &m) == nil && m.Diagnostic.Snippet.Code != "" {
			code = append(code, m.Diagnostic.Snippet.Code)
		}
	}
	return code
}

// anyTextIn returns all the forms in which the other expressions get their input.
func anyTextIn(transcript string) []string {
	return slices.Concat(outputsIn(transcript), messagesIn(transcript), codeIn(transcript), strings.Split(transcript, "\n"))
}

var syntax = regexp.MustCompile(`\\.|\[(?:\\.|[^\]])*\]|\(\?\w+\)|\((?:\?\w*:)?|.`)

// alternatives returns an expression for each branch of each "|", which matches
// only by way of that branch. Package regexp/syntax would merge the branches.
func alternatives(pattern string) []string {
	flags := regexp.MustCompile(`^\(\?\w+\)`).FindString(pattern)
	tokens := syntax.FindAllString(pattern[len(flags):], -1)
	_, list := branches(&tokens)
	for i := range list {
		list[i] = flags + list[i]
	}
	return list
}

// branches takes the tokens up to the end of a group, and returns their text and
// its alternatives.
func branches(tokens *[]string) (whole string, list []string) {
	var branch string     // the current one, so far
	var narrowed []string // the same, with one of its groups narrowed
	for {
		token := ")"
		if len(*tokens) > 0 {
			token, *tokens = (*tokens)[0], (*tokens)[1:]
		}
		var inner []string
		switch {
		case token == "|" || token == ")":
			if narrowed == nil {
				narrowed = []string{branch}
			}
			whole, list, branch, narrowed = whole+branch, append(list, narrowed...), "", nil
			if token == ")" {
				return whole, list
			}
			whole += token
			continue
		case token[0] == '(':
			content, choices := branches(tokens)
			for _, choice := range choices {
				inner = append(inner, branch+token+choice+")")
			}
			token += content + ")"
		}
		for i := range narrowed {
			narrowed[i] += token
		}
		branch, narrowed = branch+token, append(narrowed, inner...)
	}
}

func TestAlternatives(t *testing.T) {
	assert.Equal(t, []string{`(?i)a\|`, `(?i)(b)[|](d|e)`, `(?i)(c)[|](d|e)`, `(?i)(b|c)[|](d)`, `(?i)(b|c)[|](e)`},
		alternatives(`(?i)a\||(b|c)[|](d|e)`))
}

func TestEveryAlternativeHasASample(t *testing.T) {
	recorded, others := transcripts(t, recordedDir+"/*.txtar"), transcripts(t, unrecorded)
	check := func(pattern *regexp.Regexp, textsIn func(string) []string) {
		var texts []string
		for _, transcript := range recorded {
			texts = append(texts, textsIn(transcript)...)
		}
		assert.True(t, slices.ContainsFunc(texts, pattern.MatchString), "nothing recorded matches %s: add a scenario", pattern)
		for _, output := range others {
			texts = append(texts, textsIn(prompt+"\n"+output)...)
		}
		for _, alternative := range alternatives(pattern.String()) {
			assert.True(t, slices.ContainsFunc(texts, regexp.MustCompile(alternative).MatchString), "no sample matches %s", alternative)
		}
	}
	for _, pattern := range wording.Patterns {
		check(pattern, messagesIn)
	}
	for _, pattern := range wording.Extractors {
		check(pattern, anyTextIn)
	}
}

func TestNoMeaningOrExpressionEscapesTheSamples(t *testing.T) {
	paths, _ := filepath.Glob("*.go")
	var source string
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			source += string(data)
		}
	}
	assert.Equal(t, len(wording.Patterns)+len(wording.Extractors), strings.Count(source, "regexp.MustCompile("), "list each expression in export_test.go")
	block := regexp.MustCompile(`(?s)Meaning = iota(.*?)\n\)`).FindStringSubmatch(source)
	require.NotNil(t, block)
	assert.Len(t, wording.Patterns, 1+len(regexp.MustCompile(`(?m)^\t\w`).FindAllString(block[1], -1)), "each meaning needs a pattern")
}

func TestFactsAreTakenFromTheRecordings(t *testing.T) {
	each := func(scenario string, check func(name, transcript string)) {
		for name, transcript := range transcripts(t, recordedDir+"/"+scenario+".txtar") {
			check(name, transcript)
		}
	}
	each("*-lock-held", func(name, transcript string) {
		want := "their-lock"
		if strings.HasPrefix(name, "pg-") || strings.HasPrefix(name, "core-") {
			want = ""
		} else if strings.HasPrefix(name, "hosted-") {
			want = "acme/prod"
		}
		m := wording.Parse(outputsIn(transcript)[0])[0]
		assert.Equal(t, want, wording.LockHolder(m.Summary + "\n" + m.Detail)["ID"], name)
	})
	each("core-provider-missing", func(name, transcript string) {
		assert.Equal(t, []string{"example.com/test/tally"}, wording.MissingProviders(transcript), name)
	})
	each("core-provider-crash", func(name, transcript string) {
		assert.Contains(t, wording.StackTrace(transcript)+wording.LoggedStackTrace(transcript), "panic: tally was told to crash", name)
	})
	each("core-provisioner-fails", func(name, transcript string) {
		var endings []string
		suppressed := 0
		for line := range strings.Lines(transcript) {
			var m struct {
				Hook       struct{ Output string }
				Diagnostic struct{ Summary, Detail string }
			}
			if json.Unmarshal([]byte(line), &m) == nil && wording.IsProvisionerError(m.Diagnostic.Summary) {
				endings = append(endings, wording.ExitStatus(m.Diagnostic.Detail))
			} else if wording.IsSuppressed(m.Hook.Output) {
				suppressed++
			}
		}
		assert.ElementsMatch(t, []string{"exit status 3", "signal: terminated", "exit status 4"}, endings, name)
		assert.Equal(t, 1, suppressed, name)
	})
	each("core-bad-variable", func(name, transcript string) {
		require.Len(t, codeIn(transcript), 2, name)
		for _, code := range codeIn(transcript) {
			assert.Equal(t, "size", wording.VariableName(code), name)
		}
	})
}
