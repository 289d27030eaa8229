package location

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/tfsafe/tfsafe/internal/redact"
)

// connectionPair matches one key=value of a PostgreSQL connection string.
var connectionPair = regexp.MustCompile(`(\w+)\s*=\s*('(?:[^'\\]|\\.)*'|\S*)`)

// withoutCredentials reduces a URL or connection string to the part that says
// where it leads.
func withoutCredentials(value string) string {
	if u, err := url.Parse(value); err == nil && u.Host != "" {
		query := u.Query()
		for name := range query {
			if redact.IsSecretName(strings.ReplaceAll(name, "-", "_")) || name == "user" || strings.HasPrefix(name, "ssl") {
				query.Del(name)
			}
		}
		return strings.ToLower(u.Host) + strings.TrimRight(u.EscapedPath(), "/") + "?" + query.Encode()
	}
	if pairs := connectionPairs(value); pairs["host"] != "" || pairs["dbname"] != "" || pairs["password"] != "" {
		return pairs["host"] + ":" + pairs["port"] + "/" + pairs["dbname"]
	}
	return value
}

// secretHeaders returns the credentials in headers, without a scheme such as Bearer.
func secretHeaders(headers map[string]string) (secrets []string) {
	for name, value := range headers {
		if strings.EqualFold(name, "Authorization") || redact.IsSecretName(strings.ReplaceAll(name, "-", "_")) {
			secrets = append(secrets, redact.Likely(value[strings.LastIndex(value, " ")+1:])...)
		}
	}
	return secrets
}

func connectionPassword(connection string) string { return connectionPairs(connection)["password"] }

func connectionPairs(connection string) map[string]string {
	pairs := map[string]string{}
	for _, match := range connectionPair.FindAllStringSubmatch(connection, -1) {
		pairs[match[1]] = strings.Trim(match[2], "'")
	}
	return pairs
}
