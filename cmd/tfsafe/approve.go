package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfsafe/tfsafe"
)

// approvalFlags say who approves a plan.
type approvalFlags struct {
	yes, protect bool
	digest       string
	cmd          *cobra.Command
}

func (f *approvalFlags) register(cmd *cobra.Command) {
	f.cmd = cmd
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "apply without asking, unless a deploy would delete every object")
	cmd.Flags().StringVar(&f.digest, "approve", "", "apply without asking, if the plan has this `digest`")
}

func (a *app) approver(f approvalFlags) tfsafe.Approver {
	// An empty digest, as from a variable that is not set, approves nothing.
	byDigest := f.cmd.Flags().Changed("approve")
	return func(ctx context.Context, plan *tfsafe.Plan) error {
		out := a.stdout
		if a.json {
			out = a.stderr
		}
		if !a.json || !f.yes {
			if err := plan.Describe(ctx); err != nil {
				return err
			}
			printPlan(out, plan)
		}
		if f.protect {
			if err := tfsafe.RefuseDestructive(ctx, plan); err != nil {
				return fmt.Errorf("%w, and --protect is set", err)
			}
		}
		switch {
		case byDigest:
			return tfsafe.AcceptDigest(f.digest)(ctx, plan)
		case f.yes && plan.DeletesEverything:
			if err := plan.Describe(ctx); err != nil {
				return err
			}
			return fmt.Errorf("it would delete every object, since the module has none of their blocks, and --yes does not approve that: "+
				"check SOURCE and --module-name. If they were renamed, add moved blocks. If they are to go, run destroy, or pass --approve with the digest %s", plan.Digest)
		case f.yes:
			return nil
		default:
			return a.confirm(ctx)
		}
	}
}

func (a *app) confirm(ctx context.Context) error {
	fmt.Fprint(a.stderr, "Apply this plan? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answers <- answer
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(a.stderr)
		return ctx.Err()
	case answer := <-answers:
		if answer == "" {
			fmt.Fprintln(a.stderr)
			return errors.New("there was nobody to ask: pass --yes")
		}
		if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
			return errors.New("the answer was not yes")
		}
		return nil
	}
}
