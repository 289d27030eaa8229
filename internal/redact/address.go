package redact

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/tfsafe/tfsafe/internal/upgrade"
)

// keyDigestSize is how many bytes of its digest a hidden key keeps.
const keyDigestSize = 6

var (
	instanceKey = regexp.MustCompile(`\["(?:[^"\\]|\\.)*"\]`)
	hiddenKey   = regexp.MustCompile(`\["\(sensitive\) ([0-9a-f]+)"\]`)
)

func hideKey(key string, size int) string {
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf(`["%s %x"]`, Mask, sum[:size])
}

// Address hides the instance keys of a resource's address that hold a secret. Each
// keeps a short digest, so that addresses which differ still do.
func (r Redactor) Address(address string) string {
	if !r.Holds(address) {
		return address
	}
	return instanceKey.ReplaceAllStringFunc(address, func(key string) string {
		if !r.Holds(key[2 : len(key)-2]) {
			return key
		}
		return hideKey(key, keyDigestSize)
	})
}

// Finder looks up raw addresses by what [Redactor.Address] has made of them,
// whichever secrets that knew.
func Finder[T any](byAddress map[string]T) func(shown string) (T, bool) {
	byHidden := sync.OnceValue(func() map[string]T {
		index := map[string]T{}
		for address, value := range byAddress {
			index[hideEveryKey(address, keyDigestSize)] = value
			index[hideEveryKey(address, upgrade.ShortKeyDigestSize)] = value
		}
		return index
	})
	return func(shown string) (T, bool) {
		value, found := byAddress[shown]
		if found || !strings.Contains(shown, Mask) {
			return value, found
		}
		if match := hiddenKey.FindStringSubmatch(shown); match != nil {
			value, found = byHidden()[hideEveryKey(shown, min(len(match[1])/2, keyDigestSize))]
		}
		return value, found
	}
}

func hideEveryKey(address string, size int) string {
	return instanceKey.ReplaceAllStringFunc(address, func(key string) string {
		if hiddenKey.MatchString(key) {
			return key
		}
		return hideKey(key, size)
	})
}
