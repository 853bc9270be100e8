package blob

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

const (
	maxURL = 2048
	forms  = "file:///path or s3://bucket/prefix[?endpoint=URL&region=NAME]"
)

// Options is what a Store may use of the process that opens it.
type Options struct {
	// Confined keeps a folder under Root, whatever its links say. With no Root, folders are refused.
	Confined bool
	Root     string
}

// Open returns the Store that a URL names. It creates nothing and sends no
// request. Two spellings of one place give Stores with the same String.
func Open(rawURL string, opts Options) (Store, error) {
	// No error quotes a URL that might hold a secret.
	u, err := url.Parse(rawURL)
	switch {
	case len(rawURL) > maxURL:
		return nil, fmt.Errorf("a backup URL has at most %d bytes", maxURL)
	case err != nil || u.Opaque != "":
		return nil, errors.New("a backup URL must be " + forms)
	case u.User != nil:
		return nil, errors.New("a backup URL must not hold credentials, since it is shown in status and logs; " + credentialsWayOut)
	case strings.Contains(rawURL, "#"):
		return nil, errors.New("a backup URL cannot hold #; write it as %23")
	case u.Scheme == "file":
		return openFolder(u, opts)
	case u.Scheme == "s3":
		return openBucket(u)
	}
	return nil, errors.New("a backup URL must be " + forms)
}

// Local reports whether only this machine can be counted on to reach a Store.
func Local(s Store) bool {
	_, remote := s.(*bucket)
	return !remote
}
