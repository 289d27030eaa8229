package redact

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// minGuessed is the length below which a value that only looks secret is left
// alone: hiding every "1" would make messages unreadable, and reveal the value.
const minGuessed = 6

var (
	camelHump  = regexp.MustCompile(`([a-z])([A-Z])`)
	secretName = regexp.MustCompile(`(secret|token|passw(or)?d|passphrase|credential)s?([_\d]|$)|(^|_)(pass|pwd|pw|auth|authorization|signature|sig)$|` +
		`(api|access|private|client|account|encryption|customer|secret|ssh)_?key|conn(ection)?_?str`)
	// aboutASecret matches the name of a setting that only says where a secret is, or how it is used.
	aboutASecret = regexp.MustCompile(`_(file|filename|path|dir|url|uri|arn|endpoint|host|port|region|namespace|mount|prefix|suffix|name|id|ref|` +
		`type|format|version|length|size|count|limit|ttl|timeout|duration|lifetime|seconds|minutes|hours|days|expiry|expiration|` +
		`enabled|required|policy|mode|method|source|provider|helper|engine|backend|scope|audience|issuer|user|username)s?$|` +
		`^(use|skip|enable|disable|create|require|rotate)_|application_credentials$`)
	// partOfALogin matches the name of a setting that changes whenever a temporary secret does.
	partOfALogin = regexp.MustCompile(`(key|secret)_?id$|_(expiry|expiration)$`)

	// A password can hold any character, so the last @ before the path ends it. Without a
	// scheme, as in git@host:repo, only a user with a password counts.
	userinfo = regexp.MustCompile(`://([^/\s"']*)@|://([^/\s"':@]*:[^/\s"'@\d][^\s"'@]*)@|^(?:\w+::)?([^/\s"':@]+:[^/\s"':][^/\s"']*)@`)
	query    = regexp.MustCompile(`[?&]([\w.-]+)=([^\s"'&]+)`)
)

func snakeCase(name string) string {
	return strings.ToLower(strings.NewReplacer("-", "_", ".", "_").Replace(camelHump.ReplaceAllString(name, "${1}_$2")))
}

// IsSecretName reports whether a setting or variable of this name is, by custom,
// a credential.
func IsSecretName(name string) bool {
	name = snakeCase(name)
	return secretName.MatchString(name) && (!aboutASecret.MatchString(name) || strings.HasPrefix(name, "tf_token_"))
}

// IsLoginName is like IsSecretName, and also takes what is rotated along with a secret.
func IsLoginName(name string) bool {
	return IsSecretName(name) || partOfALogin.MatchString(snakeCase(name))
}

// Likely returns the values that are long enough to be worth hiding on suspicion.
func Likely(values ...string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(v string) bool { return len(v) < minGuessed })
}

// InJSON returns the texts within those values that are JSON documents, as a vault's often are.
func InJSON(values ...string) (texts []string) {
	for _, value := range values {
		var document map[string]any
		if json.Unmarshal([]byte(value), &document) == nil {
			texts = append(texts, Likely(Leaves(document)...)...)
		}
	}
	return texts
}

// InURL returns the credentials in the addresses that text holds.
func InURL(text string) []string {
	var secrets []string
	for _, match := range userinfo.FindAllStringSubmatch(text, -1) {
		user, password, ok := strings.Cut(match[1]+match[2]+match[3], ":")
		if !ok || password == "" || password == "x-oauth-basic" {
			password = user // a token, unless it is as short as "git"
		}
		secrets = append(secrets, password, unescape(password))
	}
	for _, match := range query.FindAllStringSubmatch(text, -1) {
		if IsSecretName(match[1]) {
			secrets = append(secrets, match[2], unescape(match[2]))
		}
	}
	return Likely(secrets...)
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// URL hides the credentials in an address, however short they are.
func URL(address string) string {
	address = query.ReplaceAllStringFunc(address, func(pair string) string {
		if name, _, _ := strings.Cut(pair, "="); IsSecretName(name[1:]) {
			return name + "=" + Mask
		}
		return pair
	})
	return userinfo.ReplaceAllStringFunc(address, func(login string) string {
		match := userinfo.FindStringSubmatch(login)
		return strings.TrimSuffix(login, match[1]+match[2]+match[3]+"@")
	})
}

// Leaves returns the strings and numbers inside a decoded JSON value.
func Leaves(value any) []string {
	var leaves []string
	switch v := value.(type) {
	case string:
		leaves = append(leaves, v)
	case json.Number:
		leaves = append(leaves, v.String())
	case []any:
		for _, item := range v {
			leaves = append(leaves, Leaves(item)...)
		}
	case map[string]any:
		for _, item := range v {
			leaves = append(leaves, Leaves(item)...)
		}
	}
	return leaves
}

// InSettings returns the credentials in a decoded JSON value, going by the names
// of its keys and by URLs.
func InSettings(value any) []string {
	var secrets []string
	switch v := value.(type) {
	case string:
		return InURL(v)
	case []any:
		for _, item := range v {
			secrets = append(secrets, InSettings(item)...)
		}
	case map[string]any:
		for name, item := range v {
			if IsSecretName(name) {
				secrets = append(secrets, Likely(Leaves(item)...)...)
			}
			secrets = append(secrets, InSettings(item)...)
		}
	}
	return secrets
}
