package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// This file reads what a user gives to processes that meet at a root.

// MaxSecret is the length of the longest file that holds a secret.
const MaxSecret = 4096

// ParseRoot checks the root's address as a user gave it. It returns that in a form that can be
// dialled, and its IP address if it is a loopback one.
func ParseRoot(text string) (address string, loopback netip.Addr, err error) {
	host, port, err := net.SplitHostPort(strings.TrimSpace(text))
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	ip, _ := netip.ParseAddr(host)
	if n, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil || n == 0 || host == "" || ip.IsUnspecified() {
		return "", netip.Addr{}, fmt.Errorf("%.300q is not the host:port at which the root can be reached, such as node1:7400 or [::1]:7400", text)
	}
	// Only an address counts: a host's name often means loopback on that host alone.
	if ip.IsLoopback() {
		loopback = ip
	}
	return net.JoinHostPort(host, port), loopback, nil
}

// ReadSecret returns the secret that a file holds, without the space around it.
func ReadSecret(ctx context.Context, path string) ([]byte, error) {
	// It may be a pipe, whose writer must not be waited for without bound.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	defer context.AfterFunc(ctx, func() { _ = f.SetReadDeadline(time.Now()) })()

	text, err := io.ReadAll(io.LimitReader(f, MaxSecret+1))
	switch secret := bytes.TrimSpace(text); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("reading %s: %w", path, ctx.Err())
	case err != nil:
		return nil, err
	case len(text) > MaxSecret:
		return nil, fmt.Errorf("%s has more than %d bytes", path, MaxSecret)
	case len(secret) == 0:
		return nil, fmt.Errorf("%s is empty", path)
	default:
		return secret, nil
	}
}
