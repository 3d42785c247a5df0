package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar"
	"github.com/outrigger-sidecar/outrigger/sidecar/envoy"
)

func envoyCommand() *cobra.Command {
	var file string
	var dynamic, asJSON bool
	bootstrap := &cobra.Command{
		Use:     "config --config FILE",
		Short:   "Print Envoy's bootstrap for a config",
		Example: "  outrigger envoy config --config outrigger.yaml > envoy.yaml\n  envoy -c envoy.yaml",
		Args:    takes(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if file == "" {
				return errors.New("give --config FILE, the sidecar's own")
			}
			cfg, err := config.Load(file, sidecar.CheckSource)
			if err != nil {
				return err
			}
			text, err := envoy.Bootstrap(&cfg.Envoy, dynamic)
			if err == nil && !asJSON {
				text, err = yaml.JSONToYAML(text)
			}
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.TrimSpace(string(text)))
			}
			return err
		},
	}
	bootstrap.Flags().StringVarP(&file, "config", "c", "", "the sidecar's config `file`")
	_ = bootstrap.MarkFlagFilename("config", "yaml", "yml")
	bootstrap.Flags().BoolVar(&dynamic, "ads", false, "have Envoy fetch its listeners, routes and clusters from the running sidecar")
	bootstrap.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return group("envoy", "Configure an Envoy that works with the sidecar", bootstrap)
}
