package redact_test

import (
	"fmt"
	"io"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfsafe/tfsafe/internal/redact"
)

func TestSecretsAreHiddenInEveryForm(t *testing.T) {
	const secret, pem = `p@ss "w/rd"`, "first-line\nsecond-line\n"
	r := redact.New([]string{"", "ss", secret, pem, "sensitive"})
	for text, want := range map[string]string{
		"is " + secret:              "is (sensitive)",
		fmt.Sprintf("%q", secret):   `"(sensitive)"`,
		url.QueryEscape(secret):     "(sensitive)",
		"log: second-line":          "log: (sensitive)",
		"first-line second-line ok": "(sensitive) ok",
	} {
		assert.Equal(t, want, r.Text(text))
	}
	err := r.Error(fmt.Errorf("%s: %w", secret, io.EOF))
	assert.EqualError(t, err, "(sensitive): EOF")
	assert.ErrorIs(t, err, io.EOF)
}

func TestCredentialsAreRecognisedByName(t *testing.T) {
	for _, name := range []string{"AWS_SECRET_ACCESS_KEY", "password", "GITHUB_TOKEN", "client_key", "PG_CONN_STR", "api_key"} {
		assert.True(t, redact.IsSecretName(name), name)
	}
	for _, name := range []string{"key", "secret_suffix", "AWS_WEB_IDENTITY_TOKEN_FILE", "skip_credentials_validation", "PWD_", "region"} {
		assert.False(t, redact.IsSecretName(name), name)
	}
	assert.Equal(t, "git::https://host/x?ref=v1&sshkey=(sensitive)", redact.URL("git::https://u:pw@host/x?ref=v1&sshkey=abcdefgh"))
}
