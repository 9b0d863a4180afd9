package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/gowhy/gowhy/internal/experiment/overhead/workload"
)

// workloadCommand is the child process of overhead.
func workloadCommand() *cobra.Command {
	var job workload.Job
	cmd := &cobra.Command{
		Use:    "workload NAME...",
		Hidden: true,
		RunE: func(_ *cobra.Command, args []string) error {
			job.Workloads = args
			return failed(job.Run(os.Stdout))
		},
	}
	cmd.Flags().StringVar(&job.Observer, "observer", "", "")
	cmd.Flags().DurationVar(&job.Duration, "duration", benchmarkWindow, "")
	cmd.Flags().StringVar(&job.Profile, "profile", "", "")
	return cmd
}
