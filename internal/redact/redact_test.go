package redact_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"github.com/tfsafe/tfsafe/internal/redact"
)

func jsonOf(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func TestSecretsAreHiddenInEveryForm(t *testing.T) {
	const secret, pem, accented = `p@ss "w/rd"&${x}`, "first-line\nsecond-line\n", "pa\u0308ssword"
	r := redact.New([]string{"", secret, pem, accented})
	for text, want := range map[string]string{
		"is " + secret:                     "is (sensitive)",
		fmt.Sprintf("%q", secret):          `"(sensitive)"`,
		jsonOf(secret):                     `"(sensitive)"`,
		jsonOf(jsonOf(secret)):             `"\"(sensitive)\""`,
		`"p@ss \"w/rd\"&$${x}"`:            `"(sensitive)"`,
		url.QueryEscape(secret):            "(sensitive)",
		norm.NFC.String(accented):          "(sensitive)",
		"log: second-line":                 "log: (sensitive)",
		"first-line second-line ok":        "(sensitive) ok",
		secret + secret + " and " + secret: "(sensitive) and (sensitive)",
	} {
		assert.Equal(t, want, r.Text(text))
	}
	err := r.Error(fmt.Errorf("%s: %w", secret, io.EOF))
	assert.EqualError(t, err, "(sensitive): EOF")
	assert.ErrorIs(t, err, io.EOF)
}

func TestOverlappingSecretsAreHiddenWhole(t *testing.T) {
	assert.Equal(t, "<(sensitive)>", redact.New([]string{"abc-def", "def-ghi", "abc-de"}).Text("<abc-def-ghi>"))
}

func TestAShortSecretGarblesNoWord(t *testing.T) {
	r := redact.New([]string{"no", "1", "pass"})
	assert.Equal(t, `nothing passed on line 12 of a1b: (sensitive), "(sensitive)", \n(sensitive)`, r.Text(`nothing passed on line 12 of a1b: no, "1", \npass`))
}

func TestTheMaskAndVerbatimTextsStay(t *testing.T) {
	r := redact.New([]string{"sensitive", "(", "4b46", "unknown"})
	assert.Equal(t, "(sensitive) (sensitive) by unknown-4b46", r.Text("(sensitive) 4b46 by unknown-4b46", "unknown-4b46"))
}

func TestWhatABufferHasLeftOfASecretIsHidden(t *testing.T) {
	const secret = "first-half|second-half"
	r, filler := redact.New([]string{secret}), strings.Repeat("\nline", 2000)
	assert.NotContains(t, r.Text("Error running command 'x': exit status 1. Output: econd-half"+filler), "half")
	assert.NotContains(t, r.Text(filler+"first-hal\n... omitting 5 bytes ...\nond-half"+filler), "-hal")
	assert.Equal(t, "exit status 1. Output: short", r.Text("exit status 1. Output: short"))
}

func TestNoSecretSurvivesAndHidingTwiceChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.StringMatching(`[AB&"]{6,9}`), 1, 5).Draw(t, "secrets")
		parts := rapid.SliceOf(rapid.OneOf(rapid.SampledFrom(secrets), rapid.StringMatching(`[AB&" z]{0,4}`))).Draw(t, "parts")
		r := redact.New(secrets)
		hidden := r.Text(strings.Join(parts, ""))
		for _, secret := range secrets {
			assert.NotContains(t, hidden, secret)
		}
		assert.Equal(t, hidden, r.Text(hidden))
	})
}

func TestCredentialsAreRecognisedByName(t *testing.T) {
	for _, name := range []string{
		"AWS_SECRET_ACCESS_KEY", "password", "GITHUB_TOKEN", "client_key", "PG_CONN_STR", "api_key", "clientSecret", "DB_PASS", "TF_TOKEN_app_example_id",
	} {
		assert.True(t, redact.IsSecretName(name), name)
	}
	for _, name := range []string{
		"key", "secret_suffix", "AWS_WEB_IDENTITY_TOKEN_FILE", "skip_credentials_validation", "PWD_", "region",
		"SECRET_NAMESPACE", "token_ttl", "password_length", "secretName", "tokenizer", "GOOGLE_APPLICATION_CREDENTIALS",
	} {
		assert.False(t, redact.IsSecretName(name), name)
	}
}

func TestEveryFormOfAddressHidesItsCredentials(t *testing.T) {
	for address, want := range map[string]string{
		"git::https://u:hunter2@host/x?ref=v1&sshkey=hunter2":    "git::https://host/x?ref=v1&sshkey=(sensitive)",
		"git@host:org/r.git?sshkey=hunter2":                      "git@host:org/r.git?sshkey=(sensitive)",
		"git::git@host:r.git//sub?ref=v1&sshkey=hunter2":         "git::git@host:r.git//sub?ref=v1&sshkey=(sensitive)",
		"github.com/org/r?access_token=hunter2":                  "github.com/org/r?access_token=(sensitive)",
		"u:hunter2@github.com/org/r":                             "github.com/org/r",
		"https://hunter2@host/a.zip":                             "https://host/a.zip",
		"https://u:a/hunter2@host/a.zip":                         "https://host/a.zip",
		"https://u:a@hunter2@host:8443/a.zip":                    "https://host:8443/a.zip",
		"https://host/a.zip?X-Amz-Signature=hunter2&sig=hunter2": "https://host/a.zip?X-Amz-Signature=(sensitive)&sig=(sensitive)",
		"s3::https://host/a.zip?aws_access_key_secret=hunter2":   "s3::https://host/a.zip?aws_access_key_secret=(sensitive)",
	} {
		assert.Equal(t, want, redact.URL(address))
		assert.NotContains(t, redact.New(redact.InURL(address)).Text("cannot get "+address), "hunter2")
	}
	assert.Equal(t, "https://host:8443/a@b.zip", redact.URL("https://host:8443/a@b.zip"))
}

// BenchmarkSecrets learns that many secrets, and hides each in a line of its own.
func BenchmarkSecrets(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		secrets := make([]string, count)
		for i := range secrets {
			secrets[i] = fmt.Sprintf("pass&word-%08x", uint32(i)*2654435761)
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				r := redact.New(secrets)
				for _, secret := range secrets {
					r.Text("the password is " + secret)
				}
			}
		})
	}
}

func TestASecretIsFoundInTheBase64OfALongerText(t *testing.T) {
	const secret = "made>up?password~"
	r := redact.New([]string{secret, "pin"})
	for _, before := range []string{"", "u", "u:", "me:"} {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			hidden := r.Text(encoding.EncodeToString([]byte(before + secret + "!")))
			assert.Regexp(t, `^[\w+/-]{0,4}\(sensitive\)[\w+/=-]{0,5}$`, hidden)
		}
	}
	assert.Equal(t, "with (sensitive)", r.Text("with cGlu"))
}
