//go:build !linux

package network

import "errors"

func namespacesLack() string { return "Linux" }

func openNamespaces() (Network, error) { return nil, errors.ErrUnsupported }
