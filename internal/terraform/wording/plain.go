package wording

import (
	"regexp"
	"strconv"
	"strings"
)

// Message is a diagnostic recovered from output that was meant for people.
type Message struct {
	Warning         bool
	Summary, Detail string
	File            string
	Line            int
}

var (
	heading  = regexp.MustCompile(`^(Error|Warning): (.*)`)
	position = regexp.MustCompile(`^  on (.+) line (\d+)`)
	// A snippet quotes source lines and values, either of which can be secret.
	snippet = regexp.MustCompile(`^ *\d+:( |$)|^ +[├│]|^  \(source code not available\)`)
)

// Parse splits what a command without -json wrote to stderr into messages, with
// snippets dropped and wrapped lines joined. Text before any heading is a message
// of its own.
func Parse(stderr string) []Message {
	var messages []Message
	var detail []string
	flush := func() {
		text := unwrap(detail)
		if detail = nil; len(messages) > 0 {
			messages[len(messages)-1].Detail = text
		} else if text != "" {
			summary, rest, _ := strings.Cut(text, "\n")
			messages = append(messages, Message{Summary: summary, Detail: strings.TrimSpace(rest)})
		}
	}
	inSnippet := false
	for line := range strings.Lines(stderr) {
		line = strings.TrimRight(line, "\r\n")
		inSnippet = inSnippet && line != ""
		if match := heading.FindStringSubmatch(line); match != nil {
			flush()
			messages = append(messages, Message{Warning: match[1] == "Warning", Summary: match[2]})
		} else if match := position.FindStringSubmatch(line); match != nil && len(messages) > 0 {
			last := &messages[len(messages)-1]
			last.File, inSnippet = match[1], true
			last.Line, _ = strconv.Atoi(match[2])
		} else if !inSnippet && !snippet.MatchString(line) {
			detail = append(detail, line)
		}
	}
	flush()
	return messages
}

// unwrap joins the lines of each paragraph, so that no phrase or secret is split.
// Indented lines keep their shape.
func unwrap(lines []string) string {
	var text strings.Builder
	for i, line := range lines {
		if i > 0 {
			if previous := lines[i-1]; previous == "" || line == "" || line[0] == ' ' || previous[0] == ' ' {
				text.WriteByte('\n')
			} else {
				text.WriteByte(' ')
			}
		}
		text.WriteString(line)
	}
	return strings.TrimSpace(text.String())
}
