package outputs

import (
	"bytes"
	"strconv"
)

// pulumiSecret stands for a secret that was not asked for. The same literal
// text cannot be told from it, and taking it for a password is the worse error.
const pulumiSecret = `"[secret]"`

func readPulumi(doc document) (Set, error) {
	all := fields{}
	for _, m := range doc.members {
		holes := node(appendSecretMask(nil, m.value))
		all.add(m.key, newItem(m.value, nil, marksAny(holes)).withHoles(holes, Withheld))
	}
	return newSet(all, false), nil
}

func appendSecretMask(buf []byte, data node) []byte {
	if kind := data.kind(); kind != kindObject && kind != kindArray || !bytes.Contains(data, []byte(pulumiSecret)) {
		return strconv.AppendBool(buf, string(data) == pulumiSecret)
	}
	buf = append(buf, data[0])
	data.each(func(key, part node) {
		if key != nil {
			buf = append(append(buf, key...), ':')
		}
		buf = append(appendSecretMask(buf, part), ',')
	})
	buf[len(buf)-1] = data[len(data)-1]
	return buf
}
