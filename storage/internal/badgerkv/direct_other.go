//go:build !linux

package badgerkv

import "os"

func bypassCache(*os.File) {}
