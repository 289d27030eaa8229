package tfconfig

import (
	"context"
	"errors"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/terraform/hclfile"
)

// measureFrom is how many bytes of a tree are parsed before the whole of it is measured.
// Nearly all trees are smaller, and are spared that.
const measureFrom = 1 << 20

// parseFunc reads one configuration file of a tree.
type parseFunc func(data []byte, name string) (hcl.Body, error)

// Measure refuses the module in dir if it passes a limit along with the local modules that it calls.
// It parses nothing but their module blocks, and leaves any other fault for [Load] to find.
func Measure(ctx context.Context, dir string, tofu bool) error {
	return measure(ctx, walker{tofu: tofu, root: dir}, "", dir)
}

// measure walks the outlines of the tree that w would walk.
func measure(ctx context.Context, w walker, key, dir string) error {
	var whole, outlines hclfile.Modules
	parse := func(data []byte, name string) (hcl.Body, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		outline, err := whole.Outline(data, name)
		if err != nil {
			return nil, err
		}
		return outlines.Parse(outline, name)
	}
	outliner := walker{parse: parse, tofu: w.tofu, root: w.root, installed: w.installed, loaded: map[string]*Module{}}
	if err := outliner.visit(key, dir); isFinal(err) {
		return err
	}
	return nil
}

// measuring returns a parser that stops when ctx ends, and calls measure before it has read much.
func measuring(ctx context.Context, alreadyRead int, measure func() error) parseFunc {
	var modules hclfile.Modules
	read := alreadyRead
	measured := false
	return func(data []byte, name string) (hcl.Body, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		read += len(data)
		if read > measureFrom && !measured {
			if err := measure(); err != nil {
				return nil, err
			}
			measured = true
		}
		return modules.Parse(data, name)
	}
}

// isFinal reports whether an error ends a walk, whatever is downloaded again.
func isFinal(err error) bool {
	return errors.Is(err, hclfile.ErrLimit) || fault.Of(err) == fault.Canceled
}
