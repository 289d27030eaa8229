package kubestate

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tfsafe/tfsafe/internal/fault"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

const suffixLabel = "tfstateSecretSuffix"

// Survey is a workspace as Terraform 1.6 and later would meet it. Those versions find a state's
// Secrets by their labels and write them by their names, and they store an empty state
// wherever they find none.
type Survey struct {
	// Record has the Secrets that are named as the state's parts, and hold or await one. It has the lock only if Torn is set.
	Record
	// Obstacle is set if Terraform would miss a part of the state, or take another Secret for one.
	Obstacle error
	// Torn is set if the parts do not make a whole, as after a write that stopped between two.
	Torn bool

	compressed []byte
}

type secret struct {
	Metadata metadata
	Data     struct{ Tfstate []byte }
}

// Survey changes nothing.
func (c *Client) Survey(ctx context.Context, workspace string) (Survey, error) {
	survey, err := c.surveySecrets(ctx, workspace)
	if err != nil || !survey.Torn {
		return survey, err
	}
	// The Lease is read before the Secrets, so that a Lease that is free and stays unchanged rules out a writer.
	lock, err := c.lock(ctx, workspace)
	if err != nil {
		return survey, err
	}
	survey, err = c.surveySecrets(ctx, workspace)
	survey.Lock = lock
	return survey, err
}

// State reads a workspace's Secrets by their names, since a listing costs the cluster more with each Secret
// in the namespace. It returns nil unless they hold a whole state in the plain form, and have their labels.
func (c *Client) State(ctx context.Context, workspace string) (*statefile.State, error) {
	survey, err := c.surveyParts(ctx, workspace, nil)
	if err != nil || survey.Obstacle != nil || survey.Torn {
		return nil, err
	}
	return survey.parse(), nil
}

func (c *Client) stateLabels(workspace string) map[string]string {
	labels := map[string]string{"tfstate": "true", suffixLabel: c.suffix, "tfstateWorkspace": workspace, "app.kubernetes.io/managed-by": "terraform"}
	maps.Copy(labels, c.labels)
	return labels
}

func (c *Client) surveySecrets(ctx context.Context, workspace string) (Survey, error) {
	listed, err := c.secretsWith(ctx, c.stateLabels(workspace))
	if err != nil {
		return Survey{}, err
	}
	return c.surveyParts(ctx, workspace, listed)
}

// surveyParts asks for each part that is not among those listed.
func (c *Client) surveyParts(ctx context.Context, workspace string, listed map[string]secret) (survey Survey, err error) {
	labels := c.stateLabels(workspace)
	whole := false
	var unlabeled []secret
	for index := 0; ; index++ {
		name := c.partName(workspace, index)
		part, isListed := listed[name]
		if !isListed && whole {
			break
		}
		if !isListed {
			if err := c.do(ctx, http.MethodGet, c.secretsPath()+"/"+url.PathEscape(name), nil, &part); errors.Is(err, errNotFound) {
				break
			} else if err != nil {
				return survey, err
			}
		}
		missing := missingLabels(part, labels)
		if index > 0 && len(part.Data.Tfstate) == 0 && (whole || len(missing) > 0) {
			break // This Secret is no part of the state, and harms it only if it is listed.
		}
		delete(listed, name)
		if len(missing) > 0 {
			unlabeled = append(unlabeled, part)
		}
		survey.secrets = append(survey.secrets, part.Metadata)
		survey.compressed = append(survey.compressed, part.Data.Tfstate...)
		whole = isWhole(survey.compressed)
	}
	survey.Torn = !whole && len(survey.compressed) > 0
	if len(unlabeled) > 0 {
		survey.Obstacle = c.hidden(unlabeled[0], missingLabels(unlabeled[0], labels), survey.HoldsNothing())
	} else if len(listed) > 0 {
		names := strings.Join(slices.Sorted(maps.Keys(listed)), " ")
		survey.Obstacle = fault.Invalid.Errorf("Terraform would take Secrets for parts of the state that are none, and may then erase it. "+
			"Take their label away: kubectl --namespace %s label secret %s tfstate-", c.namespace, names)
	}
	return survey, nil
}

// HoldsNothing reports whether an empty state in this one's place would be no loss.
func (s Survey) HoldsNothing() bool {
	if len(s.compressed) == 0 {
		return true
	}
	state := s.parse()
	return state != nil && len(state.Resources) == 0 && len(state.Outputs) == 0
}

// parse returns nil if there is no state that can be read without Terraform.
func (s Survey) parse() *statefile.State {
	content, err := decompress(s.compressed)
	if err != nil {
		return nil
	}
	data, err := bounded.ReadAll(content, statefile.MaxSize)
	if err != nil {
		return nil
	}
	state, _ := statefile.Parse(data) // It is nil beside an error.
	return state
}

func (c *Client) partName(workspace string, index int) string {
	name := "tfstate-" + workspace + "-" + c.suffix
	if index == 0 {
		return name
	}
	return fmt.Sprintf("%s-part-%d", name, index)
}

func (c *Client) secretsWith(ctx context.Context, labels map[string]string) (map[string]secret, error) {
	var list struct{ Items []secret }
	selector := url.Values{"labelSelector": {strings.Join(missingLabels(secret{}, labels), ",")}}
	err := c.do(ctx, http.MethodGet, c.secretsPath()+"?"+selector.Encode(), nil, &list)
	byName := map[string]secret{}
	for _, item := range list.Items {
		byName[item.Metadata.Name] = item
	}
	return byName, err
}

// missingLabels returns, each as name=value, the wanted labels that a Secret lacks.
func missingLabels(s secret, wanted map[string]string) (missing []string) {
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if value, ok := s.Metadata.Labels[name]; !ok || value != wanted[name] {
			missing = append(missing, name+"="+wanted[name])
		}
	}
	return missing
}

// hidden is the error for a part that Terraform would not find. empty says whether the state holds nothing.
func (c *Client) hidden(part secret, missing []string, empty bool) error {
	name := part.Metadata.Name
	// The workspace "a" with the suffix "b-c" has the same Secret as "a-b" with "c".
	if other := part.Metadata.Labels[suffixLabel]; other != "" && other != c.suffix {
		return fault.Invalid.Errorf("the Secret %s holds a state of the secret_suffix %q, which Terraform would erase: choose another secret_suffix", name, other)
	}
	// Giving a label another value would hide the state from all who look for the present one, and they would erase it.
	for _, label := range missing {
		key, wanted, _ := strings.Cut(label, "=")
		present, has := part.Metadata.Labels[key]
		if _, chosen := c.labels[key]; has && chosen && !empty {
			return fault.Invalid.Errorf("the Secret %s has the label %s=%s where Terraform looks for %q, so Terraform would store an empty state over it. "+
				"Leave %s out of the backend's labels, or give it the Secret's value", name, key, present, wanted, key)
		}
	}
	return fault.Invalid.Errorf("the state's Secret lacks labels that Terraform looks for, so Terraform would store an empty state over it. "+
		"Undo the change to the backend's labels, or run: kubectl --namespace %s label --overwrite secret %s %s", c.namespace, name, strings.Join(missing, " "))
}

// decompress passes over what follows the state, as Terraform does. A write that stopped before
// it had deleted the parts of a larger state leaves such a rest.
func decompress(compressed []byte) (io.Reader, error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	reader.Multistream(false)
	return reader, nil
}

func isWhole(compressed []byte) bool {
	content, err := decompress(compressed)
	if err == nil {
		_, err = io.Copy(io.Discard, io.LimitReader(content, statefile.MaxSize))
	}
	return err == nil
}
