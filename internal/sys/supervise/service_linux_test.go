package supervise

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAServicesProgramsEndWithItOnlyIfAsked(t *testing.T) {
	for withGroup, want := range map[bool]string{true: "", false: "alive\n"} {
		question, ask, err := os.Pipe()
		require.NoError(t, err)
		answers, answer, err := os.Pipe()
		require.NoError(t, err)
		require.NoError(t, answers.SetDeadline(time.Now().Add(time.Minute)))
		cmd := exec.Command("sh", "-c", "exec 4<&0; (echo; read line <&4; echo alive) & wait")
		cmd.Stdin = question
		cmd.Stdout = answer
		tether, err := Log(filepath.Join(t.TempDir(), "log")).StartService(cmd, withGroup)
		require.NoError(t, err)
		require.NoError(t, question.Close())
		require.NoError(t, answer.Close())
		_, err = answers.Read(make([]byte, 1))
		require.NoError(t, err)

		require.NoError(t, tether.Close())
		require.Error(t, cmd.Wait())
		require.NoError(t, ask.Close())
		rest, err := io.ReadAll(answers)
		require.NoError(t, err)
		assert.Equal(t, want, string(rest))
		require.NoError(t, answers.Close())
	}
}
