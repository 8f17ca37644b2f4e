// Package server is the command "sluice serve". It wires the webhook and the controllers
// to the parts below them, starts those in order, and ends them in reverse.
//
// It has no state of its own and takes no lock. Nothing here changes once Run has started
// the manager.
package server
