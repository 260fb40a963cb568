package remote

import (
	"crypto/sha256"
	_ "embed" // for start.sh
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

//go:embed start.sh
var startScript string

// A marker is a line of markerPrefix and one of the words below. start.sh spells out its own.
const (
	markerPrefix = "@railyard "

	markHello       = "hello"
	markSendSelf    = "send-railyard"
	markSendProgram = "send-program"
	markRun         = "run"
	markSendErrand  = "send-errand-1" // the number changes with the errand's encoding
	markReceived    = "received"
	markExit        = "exit"
)

// An executable is a file that a host may have to be sent.
type executable struct {
	path string
	size int64
	sum  string
}

func hashExecutable(path string) (executable, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return executable{}, err
	}
	f, err := os.Open(path)
	if err != nil {
		return executable{}, err
	}
	defer f.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, f)
	if err == nil && size == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	return executable{path, size, hex.EncodeToString(hash.Sum(nil))}, err
}

// script returns start.sh and its variables as one compound command,
// so that the shell has read all of it before it runs any.
func script(self, program executable) (string, error) {
	var u unix.Utsname
	if err := unix.Uname(&u); err != nil {
		return "", fmt.Errorf("uname: %w", err)
	}
	var s strings.Builder
	set := func(name string, value any) {
		fmt.Fprintf(&s, "ry_%s='%s'\n", name, strings.ReplaceAll(fmt.Sprint(value), "'", `'\''`))
	}
	s.WriteString("{\n")
	set("system", unix.ByteSliceToString(u.Sysname[:])+" "+unix.ByteSliceToString(u.Machine[:]))
	set("subcommand", Subcommand)
	set("self", self.path)
	set("self_size", self.size)
	set("self_sum", self.sum)
	set("program", program.path)
	set("program_size", program.size)
	set("program_sum", program.sum)
	s.WriteString(startScript + "}\n")
	return s.String(), nil
}
