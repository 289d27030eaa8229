package statefile

import (
	"encoding/json"
	"os"
)

// Backend is what init records of a backend, with all variables evaluated.
type Backend struct {
	Type   string
	Config map[string]any
}

// ReadBackend reads that record, which is a state file in the data directory.
func ReadBackend(path string) (Backend, error) {
	var record struct{ Backend Backend }
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	return record.Backend, err
}
