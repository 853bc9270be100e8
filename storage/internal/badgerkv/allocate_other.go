//go:build !linux

package badgerkv

import "os"

func allocate(*os.File, int64) error { return nil }
