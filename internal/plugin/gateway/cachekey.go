package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// incidental matches the variables, as NAME=VALUE, that differ between shells, images and
// pods, and are not meant for a provider.
var incidental = regexp.MustCompile(`^(` + strings.Join([]string{
	`(_|PATH|HOME|USER|LOGNAME|SHELL|SHLVL|PWD|OLDPWD|TERM|TMPDIR|TZ|LANG|LC_\w+|HOSTNAME|CI|(?i:(HTTPS?|NO|ALL)_PROXY))=.*`,
	`(TF_(VAR_.+|LOG\w*|IN_AUTOMATION)|TFSAFE_SCRIPT_.+|CHECKPOINT_DISABLE|AWS_EC2_METADATA_DISABLED)=.*`,
	`(POD_\w+|NODE_NAME|JOB_COMPLETION_INDEX|KUBERNETES_(SERVICE_|PORT)\w*)=.*`,
	// Kubernetes sets these for each service of the namespace.
	`\w+_SERVICE_(HOST|PORT\w*)=[\d.:a-f]+`, `\w+_PORT=(tcp|udp|sctp)://.*`, `\w+_PORT_\d+_(TCP|UDP|SCTP)(_ADDR|_PORT|_PROTO)?=.*`,
}, "|") + `)$`)

var switchValue = regexp.MustCompile(`^(?i:(1|t|true|y|yes|on|enabled)|0|f|false|n|no|off|disabled)$`)

// key tells apart what may have different schemas. The environment counts, since
// an argument with a default there stops being required, and switches add features.
// Other values stay out: they may be secrets, and change with every token.
func (s Source) key() string { return s.keyWith(true) }

// installKey counts only the switches, since an image is built without a pod's logins.
func (s Source) installKey() string { return s.keyWith(false) }

func (s Source) keyWith(allNames bool) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %t\n", s.Hash, allNames)
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		value := s.Env[name]
		if value == "" || incidental.MatchString(name+"="+strings.ReplaceAll(value, "\n", " ")) {
			continue
		}
		if match := switchValue.FindStringSubmatch(value); match != nil {
			fmt.Fprintf(hash, "%q %t\n", name, match[1] != "")
		} else if allNames {
			fmt.Fprintf(hash, "%q\n", name)
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
