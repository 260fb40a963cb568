//go:build !linux

package status

import (
	"errors"
	"net"
)

// Only Linux has sockets with a name and no file.
var errNoSocket = errors.New("railyard status needs Linux; SIGQUIT makes railyard run print the same report, and ends the job")

func listen() (*net.UnixListener, error) { return nil, errNoSocket }

// Jobs lists this user's launchers, where that is possible.
func Jobs() ([]Job, error) { return nil, errNoSocket }

func checkPeer(*net.UnixConn, int) error { return errNoSocket }
