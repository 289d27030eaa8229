package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfsafe/tfsafe"
)

// TestMain lets a test name this program as its Launcher. The others have none.
func TestMain(m *testing.M) {
	if strings.HasPrefix(filepath.Base(os.Args[0]), "terraform-") {
		tfsafe.Main()
	}
	m.Run()
}
