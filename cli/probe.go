package cli

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sluicedb/sluice/node"
)

const (
	probeTimeout = 4 * time.Second
	longestProbe = 4 << 10 // bytes of an answer
)

func (p Process) probeCommand() *cli.Command {
	return &cli.Command{
		Name:  "probe",
		Usage: "ask the node on this machine whether it should get clients",
		Description: "It is a health check for containers. It reads the node's own settings, from the same flags, variables\n" +
			"and --config file, and asks /readyz on its --http-addr, with TLS or without. It needs no password.",
		Flags:  append(startFlags(true), switchFlag("live", "ask only whether the process runs, as /healthz does")),
		Action: p.probe,
	}
}

func (p Process) probe(c *cli.Context) error {
	config, err := p.nodeConfig(c)
	if err != nil {
		return err
	}
	target, err := ownHTTPPort(config)
	if err != nil {
		return usagef(c, "the node's --http-addr is %q, but a probe needs HOST:PORT; set SLUICE_HTTP_ADDR, or give the node's --config", config.HTTPAddr)
	}
	target.Path = "/readyz"
	if c.Bool("live") {
		target.Path = "/healthz"
	}
	request, err := http.NewRequestWithContext(c.Context, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	// The certificate names the machine as its clients know it, and a probe sends nothing that needs keeping secret.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport, Timeout: probeTimeout}).Do(request)
	if err != nil {
		return fmt.Errorf("the node does not answer: %w", err)
	}
	defer func() { _ = response.Body.Close() }() // it is only read
	answer, err := io.ReadAll(io.LimitReader(response.Body, longestProbe))
	if err != nil {
		return fmt.Errorf("the node does not answer: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("not ready: %q", strings.TrimSpace(string(answer)))
	}
	return nil
}

// ownHTTPPort returns where a node with these settings is reached from its own machine.
func ownHTTPPort(config node.Config) (url.URL, error) {
	host, port, err := net.SplitHostPort(config.HTTPAddr)
	if address, _ := netip.ParseAddr(host); host == "" || address.IsUnspecified() {
		host = "127.0.0.1"
	}
	target := url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}
	if config.TLSCertFile != "" {
		target.Scheme = "https"
	}
	return target, err
}
