package policy

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"sluice.dev/sluice/api/v1alpha1"
)

// Subjects names writers by patterns, in which * is any text.
type Subjects struct {
	// Users has the service accounts too, by their usernames.
	Users, Groups []string
}

func (c *compiler) subjects(path *field.Path, subjects []v1alpha1.Subject) (compiled Subjects) {
	for i, s := range subjects {
		oneOf(c, path.Index(i).Child("kind"), s.Kind, v1alpha1.SubjectUser, v1alpha1.SubjectGroup, v1alpha1.SubjectServiceAccount)
		switch s.Kind {
		case v1alpha1.SubjectUser:
			compiled.Users = append(compiled.Users, s.Name)
		case v1alpha1.SubjectGroup:
			compiled.Groups = append(compiled.Groups, s.Name)
		case v1alpha1.SubjectServiceAccount:
			compiled.Users = append(compiled.Users, ServiceAccountUser(cmp.Or(s.Namespace, c.policy.Namespace), s.Name))
		}
	}
	return compiled
}

// Empty reports whether the policy gave no subject.
func (s Subjects) Empty() bool { return len(s.Users)+len(s.Groups) == 0 }

// Name reports whether the subjects name the writer of w.
func (s Subjects) Name(w *Write) bool {
	return AnyGlob(s.Users, w.User) || slices.ContainsFunc(w.Groups, func(group string) bool { return AnyGlob(s.Groups, group) })
}
