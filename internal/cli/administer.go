package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/session"
)

// administer runs a task on one server that is in touch with its cluster, and if there is a
// choice, is not the one named avoid. It takes no lease, so it works when locks do not.
func administer(cmd *cobra.Command, avoid string, task func(api.TaktClient) error) error {
	var config session.Config
	for _, option := range clientOptions(cmd) {
		option(&config)
	}
	err := session.WithServer(cmd.Context(), serverAddresses(cmd), config, func(ctx context.Context, address string, service api.TaktClient) (bool, error) {
		status, err := service.Status(ctx, &api.StatusRequest{})
		avoided := slices.ContainsFunc(status.GetServers(), func(s *api.ServerInfo) bool { return s.Name == avoid && s.Address == address })
		return status.GetCoordinator() != "" && !avoided, err
	}, task)
	return adviseOnServers(err)
}
