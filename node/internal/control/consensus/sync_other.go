//go:build !linux

package consensus

import "os"

func syncData(file *os.File) error { return file.Sync() }
