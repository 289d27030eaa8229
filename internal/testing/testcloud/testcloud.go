// Package testcloud is the cloud behind the twin provider: a directory of objects,
// with a log of what was done to them. It has no randomness, so two clouds that
// get the same requests end up the same.
package testcloud

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The variables of the provider's environment.
const (
	// DirVariable names the cloud's directory.
	DirVariable = "TWIN_CLOUD"
	// CacheVariable, if set, has each process list a group only once.
	CacheVariable = "TWIN_CACHE"
	// Protocol5Variable, if set, has the provider speak that protocol, and not 6.
	Protocol5Variable = "TWIN_PROTOCOL_5"
)

// Cloud is the path of one.
type Cloud string

// Object is what a twin_object stands for.
type Object struct {
	// Birth is the group, the key, and a count of the objects that have had both: "b1_0_2".
	Birth string
	// ID is the birth, unless the object has a fixed name.
	ID         string
	Value      string
	Data       map[string]string
	Generation string
	Password   string
	// Writer is the configuration of the provider that has last written the object.
	Writer string
	// Revision counts the writes.
	Revision int
}

// Stamp names the object as it has last been written.
func (o Object) Stamp() string { return fmt.Sprintf("%s@%d", o.Birth, o.Revision) }

// Name returns the group and the key of an ID.
func Name(id string) (group, key string) {
	group, rest, _ := strings.Cut(id, "_")
	key, _, _ = strings.Cut(rest, "_")
	return group, key
}

func (c Cloud) path(name string) string { return filepath.Join(string(c), name) }

func (c Cloud) has(name string) bool {
	_, err := os.Stat(c.path(name))
	return err == nil
}

// FixedName is the ID of each object with this group and key whose type has fixed names.
func FixedName(group, key string) string { return group + "_" + key + "_fixed" }

// Exists reports whether an object has that ID.
func (c Cloud) Exists(id string) bool { return c.has(id + ".json") }

// NewBirth returns the first birth with this group and key that has never been given out.
func (c Cloud) NewBirth(group, key string) (string, error) {
	for n := 1; ; n++ {
		id := fmt.Sprintf("%s_%s_%d", group, key, n)
		err := os.Mkdir(c.path(id+".taken"), 0o700)
		if !errors.Is(err, fs.ErrExist) {
			return id, err
		}
	}
}

// SkipBirthsOf gives out no birth that the other cloud has, even to a create that was killed before it made anything.
func (c Cloud) SkipBirthsOf(other Cloud) error {
	paths, err := filepath.Glob(other.path("*.taken"))
	for _, path := range paths {
		err = errors.Join(err, os.MkdirAll(c.path(filepath.Base(path)), 0o700))
	}
	return err
}

// Put stores an object in one step, so that no reader finds half of it.
func (c Cloud) Put(o Object) error {
	content, err := json.Marshal(o)
	if err != nil {
		return err
	}
	if err := os.WriteFile(c.path(o.ID+".new"), content, 0o600); err != nil {
		return err
	}
	return os.Rename(c.path(o.ID+".new"), c.path(o.ID+".json"))
}

// Delete removes an object, if it is there.
func (c Cloud) Delete(id string) error { return os.RemoveAll(c.path(id + ".json")) }

// List returns the objects of a group, or with "*" all, by their IDs.
func (c Cloud) List(group string) (map[string]Object, error) {
	paths, err := filepath.Glob(c.path(group + "_*.json"))
	if err != nil {
		return nil, err
	}
	objects := map[string]Object{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		var o Object
		if err := json.Unmarshal(content, &o); err != nil {
			return nil, err
		}
		objects[o.ID] = o
	}
	return objects, nil
}

// Log notes a step, as a line of the file "log" that starts with its verb and its object's ID.
func (c Cloud) Log(verb, id, detail string) error {
	file, err := os.OpenFile(c.path("log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, verb, id, detail)
	return errors.Join(err, file.Close())
}

// TakeLog returns the steps since the last call, in their order.
func (c Cloud) TakeLog() ([]string, error) {
	log, err := os.ReadFile(c.path("log"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return strings.Split(strings.TrimSpace(string(log)), "\n"), os.Remove(c.path("log"))
}
