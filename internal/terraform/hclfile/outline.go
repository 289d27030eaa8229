package hclfile

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Outline adds a configuration file to the total without parsing it, which takes a small part of
// the time and memory. It returns a file of the same syntax that has only the module blocks.
func (m *Modules) Outline(data []byte, name string) ([]byte, error) {
	outline := outlineNative
	if strings.HasSuffix(name, ".json") {
		outline = outlineJSON
	}
	calls, tokens, err := outline(data)
	if err == nil {
		err = m.add(len(data), tokens)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return calls, nil
}

func outlineNative(data []byte) (calls []byte, tokens int, err error) {
	c, err := config.count(data)
	c.endItem() // for a last line without an end
	return c.calls, c.tokens, err
}

func outlineJSON(data []byte) (calls []byte, tokens int, err error) {
	tokens, err = measureJSON(data, ignoreString)
	if err != nil {
		return nil, 0, err
	}
	var file struct {
		Calls json.RawMessage `json:"module,omitempty"`
	}
	_ = json.Unmarshal(data, &file) // parsing the file reports what is wrong with it
	calls, err = json.Marshal(file)
	return calls, tokens, err
}
