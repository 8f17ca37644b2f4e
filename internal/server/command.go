package server

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// Command returns "sluice serve".
func Command() *cobra.Command {
	o := NewOptions()
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the admission webhook and its controllers",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := limitMemory(o.Getenv); err != nil {
				return err
			}
			// logr's V(n) is slog's level -n.
			handler := slog.NewJSONHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: slog.Level(-o.logLevel)})
			log := logr.FromSlogHandler(handler)
			slog.SetDefault(slog.New(handler))
			klog.SetLogger(log)
			ctrllog.SetLogger(log)

			stop, restoreSignals := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer restoreSignals()
			// The first signal starts the drain, and a second one ends the process at once.
			context.AfterFunc(stop, restoreSignals)
			return Run(stop, o, log)
		},
	}
	o.AddFlags(command.Flags())
	return command
}
