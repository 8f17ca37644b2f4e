// Package server is the command that runs the webhook and the controllers.
package server

import (
	"log/slog"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

// Command returns "sluice serve".
func Command() *cobra.Command {
	o := NewOptions()
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the admission webhook and its controllers",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			handler := slog.NewJSONHandler(command.ErrOrStderr(), nil)
			log := logr.FromSlogHandler(handler)
			slog.SetDefault(slog.New(handler))
			klog.SetLogger(log)
			ctrllog.SetLogger(log)
			return Run(signals.SetupSignalHandler(), o, log)
		},
	}
	o.AddFlags(command.Flags())
	return command
}
