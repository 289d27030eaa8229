package cliconfig

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"

	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
	"github.com/tfsafe/tfsafe/internal/text"
)

// Method is one way to install providers. With none of Path, URL and Unsupported
// it is direct: each provider's own registry.
type Method struct {
	Path    string   `hcl:"path"`
	URL     string   `hcl:"url"`
	Include []string `hcl:"include"`
	Exclude []string `hcl:"exclude"`
	// Unsupported is the block's type if tfsafe cannot use it, such as oci_mirror.
	Unsupported string `hcl:"-"`
}

// Serves reports whether the method applies to a full provider address.
// Patterns without a host get defaultHost.
func (m Method) Serves(address, defaultHost string) bool {
	matches := func(pattern string) bool {
		parts := strings.Split(pattern, "/")
		if len(parts) == 2 {
			parts = slices.Insert(parts, 0, defaultHost)
		}
		if host, err := hostname(parts[0]); err == nil {
			parts[0] = host
		}
		return slices.EqualFunc(parts, strings.Split(address, "/"), func(want, got string) bool {
			return want == "*" || strings.EqualFold(want, got)
		})
	}
	return (len(m.Include) == 0 || slices.ContainsFunc(m.Include, matches)) && !slices.ContainsFunc(m.Exclude, matches)
}

func (c *Config) read(path string) error {
	data, err := bounded.ReadFile(path, maxSize)
	if err != nil {
		return err
	}
	return c.parse(data)
}

// parse uses HCL 1, as Terraform does for this file.
func (c *Config) parse(data []byte) (err error) {
	defer func() {
		if recover() != nil { // HCL 1 panics on some malformed literals
			err = errors.New("it is not valid HCL or JSON")
		}
	}()
	text, err := text.Decode(data)
	if err != nil {
		return err
	}
	// Errors of HCL can quote the file, and so a token. Only places are passed on.
	file, err := hclfile.ParseLegacy(text)
	if position, ok := errors.AsType[*parser.PosError](err); ok {
		return fmt.Errorf("syntax error at line %d, column %d", position.Pos.Line, position.Pos.Column)
	} else if errors.Is(err, hclfile.ErrLimit) {
		return err
	} else if err != nil {
		return errors.New("it is not valid JSON")
	}
	var blocks struct {
		Credentials map[string]map[string]any `hcl:"credentials"`
		Helpers     map[string]*Helper        `hcl:"credentials_helper"`
		Hosts       map[string]*struct {
			Services map[string]any `hcl:"services"`
		} `hcl:"host"`
	}
	if hcl.DecodeObject(&blocks, file) != nil {
		return errors.New("a credentials, credentials_helper or host block is malformed")
	}
	for host, block := range blocks.Credentials {
		if token, ok := block["token"].(string); ok {
			err = errors.Join(err, c.setToken(host, token))
		}
	}
	if len(blocks.Helpers) > 1 {
		return errors.New("it has more than one credentials_helper block")
	}
	for name, helper := range blocks.Helpers {
		c.Helper = &Helper{Name: name, Args: helper.Args}
	}
	for host, block := range blocks.Hosts {
		err = errors.Join(err, c.setServices(host, block.Services))
	}
	return errors.Join(err, c.readInstallation(file))
}

func (c *Config) setServices(host string, services map[string]any) error {
	name, err := hostname(host)
	if err != nil {
		return err
	}
	c.Services[name] = map[string]string{}
	for service, value := range services {
		if url, ok := value.(string); ok { // the others configure "terraform login"
			c.Services[name][service] = url
		}
	}
	return nil
}

func (c *Config) readInstallation(file *ast.File) error {
	root, ok := file.Node.(*ast.ObjectList)
	if !ok {
		return nil
	}
	for _, block := range root.Filter("provider_installation").Items {
		methods := []*ast.ObjectItem{block} // the JSON parser joins nested keys
		if body, ok := block.Val.(*ast.ObjectType); ok && len(block.Keys) == 0 {
			methods = body.List.Items
		}
		for _, item := range methods {
			if len(item.Keys) == 0 {
				return errors.New("provider_installation must be a block")
			}
			if err := c.readMethod(fmt.Sprint(item.Keys[0].Token.Value()), item.Val); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Config) readMethod(kind string, body ast.Node) error {
	if kind == "dev_overrides" {
		var overrides map[string]string
		if hcl.DecodeObject(&overrides, body) != nil {
			return errors.New("the dev_overrides block is malformed")
		}
		c.DevOverrides = slices.Sorted(maps.Keys(overrides))
		return nil
	}
	var m Method
	if hcl.DecodeObject(&m, body) != nil {
		return fmt.Errorf("a %s block is malformed", kind)
	}
	switch {
	case !slices.Contains([]string{"direct", "network_mirror", "filesystem_mirror"}, kind):
		m = Method{Unsupported: kind, Include: m.Include, Exclude: m.Exclude}
	case kind == "direct" && m.Path == "" && m.URL == "":
	case kind == "network_mirror" && m.Path == "" && m.URL != "":
	case kind == "filesystem_mirror" && m.Path != "" && m.URL == "":
		m.Path = filepath.Clean(m.Path)
	default:
		return fmt.Errorf("provider_installation has a %s block that cannot be used: "+
			"filesystem_mirror takes a path, network_mirror a url, and direct neither", kind)
	}
	c.Methods = append(c.Methods, m)
	return nil
}
