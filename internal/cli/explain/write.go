package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/internal/policy"
)

// parseWrite returns the write as it was typed. For a read, such as get, the operation is empty.
func (o *options) parseWrite(args []string) (*policy.Write, error) {
	w := &policy.Write{At: time.Now(), User: o.user, Object: &policy.Object{Labels: o.labels}}
	if o.user != "" {
		w.Groups = slices.Concat(o.groups, policy.ImpliedGroups(o.user))
	}
	switch strings.ToLower(args[0]) {
	case "create":
		w.Operation = v1alpha1.OperationCreate
	case "update", "patch":
		w.Operation = v1alpha1.OperationUpdate
	case "delete", "deletecollection":
		w.Operation = v1alpha1.OperationDelete
	case "connect":
		w.Operation = v1alpha1.OperationConnect
	case "get", "list", "watch":
	default:
		return nil, fmt.Errorf("unknown verb %q: want create, update, patch, delete or connect", args[0])
	}

	resource, subresource, _ := strings.Cut(strings.ToLower(args[1]), "/")
	name, group, _ := strings.Cut(resource, ".")
	if version, rest, _ := strings.Cut(group, "."); regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`).MatchString(version) {
		group = rest // policies cover every version
	}
	if name == "" {
		return nil, fmt.Errorf("the resource is %q: want a name such as pods, deployments.apps or pods/exec", args[1])
	}
	w.Resource = policy.Resource{Group: group, Name: name, Subresource: subresource}
	if len(args) > 2 {
		w.Name = args[2]
	}

	if o.owner != "" {
		kind, name, _ := strings.Cut(o.owner, "/")
		if kind == "" || name == "" {
			return nil, fmt.Errorf("--owner is %q: want Kind/name, such as ReplicaSet/web-5d8f", o.owner)
		}
		w.Object.Owner = policy.Owner{Kind: kind, Name: name}
	}
	return w, nil
}
