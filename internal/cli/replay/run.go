// Package replay decides the writes in audit logs under some policies, with the webhook's
// own code and on the logs' own clock.
//
// It makes two passes. The first reads the logs, matches each write, and sorts those that
// cost something by their time. The second charges them in that order, and counts the use
// of each budget for the Report.
package replay

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/admission/decisionflags"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/auditlog"
	"sluice.dev/sluice/internal/cli/builtin"
	"sluice.dev/sluice/internal/cli/policyfile"
	"sluice.dev/sluice/internal/cli/progress"
)

// Options says what to replay.
type Options struct {
	// Policies and Logs are paths, with - for standard input. With no Logs, the log is standard
	// input. With no Policies, they are the starting policies.
	Policies, Logs []string
	// Namespace is for a RateLimitPolicy that names none.
	Namespace string
	Decision  *decisionflags.Flags
	// Record makes a history of every write, also of those that no policy matches.
	Record bool
}

// Run replays the logs as one. They may overlap, and may be in any order.
func Run(command *cobra.Command, o Options) (*policyfile.Set, *Report, error) {
	if len(o.Logs) == 0 {
		if command.InOrStdin() == os.Stdin && progress.IsTerminal(os.Stdin) {
			return nil, nil, errors.New("name an audit log, or pipe one in")
		}
		o.Logs = []string{"-"}
	}
	if all := slices.Concat(o.Logs, o.Policies); slices.Contains(all[slices.Index(all, "-")+1:], "-") {
		return nil, nil, errors.New("standard input can be read only once: name the policies or the log as a file")
	}
	if err := o.Decision.Validate(); err != nil {
		return nil, nil, err
	}
	files := policyfile.OptionsOf(command, o.Policies, o.Namespace)
	if len(o.Policies) == 0 {
		files.Paths, files.Stdin = []string{"-"}, builtin.StartingPolicies()
	}
	set, err := policyfile.Load(files)
	if err != nil {
		return nil, nil, err
	}

	if set.Guard != nil {
		cli.Warn(command, "the storage guard is left out, because what it refuses depends on the size of etcd, which a log does not show. Run it in mode Audit instead")
	}
	if len(set.Policies) == 0 {
		return nil, nil, errors.New("the files have no policy to replay the logs through")
	}

	r := newReplay(set, o.Decision)
	defer r.sorter.close()
	if r.isBuiltIn = len(o.Policies) == 0; o.Record {
		r.timeline = &timeline{}
	}
	warnings, err := r.readAll(command, o.Logs)
	for _, warning := range warnings {
		cli.Warn(command, warning)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case r.events == 0 && r.gaps.Lost > 0:
		return nil, nil, fmt.Errorf("every audit event in the logs is cut too short to use: there are %d", r.gaps.Lost)
	case r.events == 0:
		return nil, nil, errors.New("the logs hold no audit event")
	}

	bar := progress.Count(command.ErrOrStderr(), "Replaying", r.sorter.total)
	defer bar.Finish()
	if err := r.sorter.each(func(a *pendingWrite) error { bar.Add(1); return r.decide(a) }); err != nil {
		return nil, nil, err
	}
	return set, r.report(), nil
}

func (r *replay) readAll(command *cobra.Command, paths []string) (warnings []string, err error) {
	var size int64
	for _, path := range paths {
		if path != "-" {
			info, err := os.Stat(path)
			if err != nil {
				return nil, err
			}
			size += info.Size()
		}
	}
	if slices.Contains(paths, "-") {
		size = 0
	}
	bar := progress.Bytes(command.ErrOrStderr(), "Reading", size)
	defer bar.Finish()

	for _, path := range paths {
		err := r.read(path, command.InOrStdin(), bar)
		if path == "-" {
			path = "standard input"
		}
		if _, cutOff := errors.AsType[*auditlog.CutOffError](err); cutOff {
			warnings = append(warnings, fmt.Sprintf("%s: %s, and is left out", path, err))
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return warnings, nil
}

func (r *replay) read(path string, log io.Reader, bar *progress.Bar) error {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return errors.Unwrap(err)
		}
		defer func() { _ = file.Close() }()
		log = file
	}
	return auditlog.Read(io.TeeReader(log, bar), &r.gaps, r.add)
}
