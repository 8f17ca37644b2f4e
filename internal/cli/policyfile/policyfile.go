// Package policyfile reads policies from manifests, with the defaults and the
// validation that an API server would apply.
//
// A file is split and turned into JSON as kubectl does it. Each policy then goes through
// the API server's own libraries, with Sluice's CRDs. The YAML tree is kept beside it, so
// that a problem can name its line.
package policyfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/progress"
	"sluice.dev/sluice/internal/policy"
)

// Options says what to read.
type Options struct {
	// Paths are files, directories of them, or - for Stdin.
	Paths []string
	Stdin io.Reader

	// Namespace is for a RateLimitPolicy that names none.
	Namespace string

	// Warn is called for each object that is skipped.
	Warn func(string)
	// Progress shows how many manifests have been read, if it is a terminal.
	Progress io.Writer
}

// OptionsOf returns options that use the streams of a command.
func OptionsOf(command *cobra.Command, paths []string, namespace string) Options {
	return Options{
		Paths: paths, Stdin: command.InOrStdin(), Namespace: namespace,
		Warn: func(message string) { cli.Warn(command, message) }, Progress: command.ErrOrStderr(),
	}
}

// A Set is what the files hold.
type Set struct {
	Policies []*policy.Policy
	// Manifests has one for each policy, by its key.
	Manifests map[string]Manifest
	Grants    []Grant
	// Guard is nil if the files have no StorageGuard.
	Guard *policy.Policy

	// Namespaces has the labels of the Namespace objects among them.
	Namespaces map[string]map[string]string

	// APIGroups has the groups of the CustomResourceDefinitions and APIServices among them.
	APIGroups []string
	// CustomResources has what those definitions would add to discovery, and what Sluice's own do.
	CustomResources []*metav1.APIResourceList

	// Skipped describes each of the other objects.
	Skipped []string
}

// A Manifest is what a file says of a policy, apart from its spec.
type Manifest struct {
	Source
	Labels, Annotations map[string]string
}

// A Grant is a RateLimitGrant that the API server would accept.
type Grant struct {
	*policy.Grant
	Source
}

// Labels is a policy.NamespaceLabels.
func (s *Set) Labels(namespace string) map[string]string {
	if labels, ok := s.Namespaces[namespace]; ok {
		return labels
	}
	return policy.BareNamespace(namespace)
}

// Load fails unless the files hold at least one policy or the storage guard, and all are valid. It warns that it leaves out grants.
func Load(options Options) (*Set, error) {
	set, problems, err := Read(options)
	if err != nil {
		return nil, err
	}
	for _, skipped := range set.Skipped {
		options.Warn(fmt.Sprintf("skipping %s, which is not a policy of %s", skipped, apiVersion))
	}
	for _, g := range set.Grants {
		options.Warn(fmt.Sprintf("skipping %s, which is not a policy", g.object))
	}
	if len(problems) > 0 {
		const shown = 10
		var errs []error
		for _, problem := range problems[:min(shown, len(problems))] {
			errs = append(errs, problem)
		}
		if len(problems) > shown {
			errs = append(errs, fmt.Errorf("and %d more problems, which sluice validate lists", len(problems)-shown))
		}
		return nil, errors.Join(errs...)
	}
	if len(set.Policies) == 0 && set.Guard == nil {
		return nil, fmt.Errorf("found no RateLimitPolicy or ClusterRateLimitPolicy in %s", strings.Join(options.Paths, ", "))
	}
	return set, nil
}

// Read returns what is valid in the files, and every problem with the rest.
func Read(options Options) (*Set, []Problem, error) {
	l, err := newLoader(options.Namespace)
	if err != nil {
		return nil, nil, err
	}
	bar := progress.Count(options.Progress, "Checking manifests", 0)
	defer bar.Finish()
	for _, path := range options.Paths {
		for _, file := range filesAt(path) {
			readFile(l, file, options.Stdin, bar)
		}
	}
	return &l.Set, l.problems, nil
}

// filesAt returns the manifests in a directory, or else the path itself.
func filesAt(path string) (files []string) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return []string{path} // opening it will say why
	}
	for _, entry := range entries {
		if slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(entry.Name())) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files
}

func readFile(l *loader, path string, reader io.Reader, bar *progress.Bar) {
	if path == "-" {
		path = "standard input"
	} else {
		file, err := os.Open(path)
		if err != nil {
			l.problems = append(l.problems, Problem{File: path, Message: errors.Unwrap(err).Error()})
			return
		}
		defer func() { _ = file.Close() }()
		reader = file
	}
	for d, mistake := range documents(reader, maxFileSize) {
		if l.full {
			return
		}
		if bar.Add(1); mistake != nil {
			l.report(Problem{File: path, Line: mistake.line, Message: mistake.message})
		} else if len(d.object.Object) > 0 {
			l.add(path, d)
		}
	}
}
