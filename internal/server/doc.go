// Package server is the command "sluice serve". It wires the webhook and the controllers
// to the parts below them, starts those in order, and ends them in reverse.
//
// It takes no lock. Once Run has started the manager, nothing here changes but an atomic flag.
package server
