package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"

	"golang.org/x/net/http/httpguts"

	"github.com/tokwire/tokwire/proxy"
)

// fleetFlags tell the proxies and the engines of a fleet apart, and join their conversations.
type fleetFlags struct {
	Instance      string `placeholder:"NAME" group:"Fleet" help:"This proxy's name in its records. The default is the host's name."`
	BackendHeader string `placeholder:"NAME" group:"Fleet" help:"The response header in which a router names the engine that answered. LiteLLM's and SMG's need no flag."`
	FleetKeyFile  string `placeholder:"FILE" group:"Fleet" help:"A secret of 16 bytes or more. Proxies that share it write fingerprints, which join a conversation across them. Its holder can confirm a guessed prompt."`
}

func (f *fleetFlags) apply(cfg *proxy.Config) error {
	host, _ := os.Hostname() // Without one, records have no instance.
	cfg.Instance = cmp.Or(f.Instance, host)
	cfg.BackendHeader = f.BackendHeader
	switch {
	case f.BackendHeader != "" && !httpguts.ValidHeaderFieldName(f.BackendHeader):
		return errors.New("--backend-header takes only the name of a header, such as X-Backend")
	case f.FleetKeyFile == "":
		return nil
	case cfg.NoConversations:
		return errors.New("--fleet-key-file joins conversations, which --no-conversations turns off")
	}
	key, err := os.ReadFile(f.FleetKeyFile)
	if err != nil {
		return fmt.Errorf("--fleet-key-file: %w", err)
	}
	// Editors differ in how they end a file. An empty key is not nil, so it is refused.
	cfg.FleetKey = append([]byte{}, bytes.TrimSpace(key)...)
	return nil
}
