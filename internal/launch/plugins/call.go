package plugins

import (
	"fmt"
	"io"
	"net"
	"os"
	"strconv"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/launch/pmi"
)

// A Call is a program's end of the line, once the command has answered.
type Call struct {
	*Line
	Answer
	Rank int
}

// Dial tells the command of a program's transports, or of why they are unusable, and waits for
// the answer. The result is nil if no command has asked.
//
// It reads the process's own environment even where the program has put another in its place,
// because the program's work would otherwise run in a survey.
func Dial(transports []btl.Transport, unusable error) (*Call, error) {
	value := os.Getenv(variable)
	if len(value) <= passwordSize {
		return nil, nil
	}
	hello := Hello{Settings: make(map[string][]btl.Setting)}
	hello.Rank, _ = strconv.Atoi(os.Getenv(pmi.RankVariable)) // the launcher has set both variables
	for _, t := range transports {
		hello.Settings[t.Name] = t.Settings
	}
	if unusable != nil {
		hello.Error = unusable.Error()
	}
	call, err := dial(value[:passwordSize], value[passwordSize:], hello)
	if err != nil {
		return nil, fmt.Errorf("the railyard command that started this process has gone, or cannot be reached: %w", err)
	}
	return call, nil
}

func dial(password, address string, hello Hello) (*Call, error) {
	conn, err := net.Dial("unix", address)
	if err != nil {
		return nil, err
	}
	call := &Call{Line: newLine(conn), Rank: hello.Rank}
	_, err = io.WriteString(conn, password)
	if err == nil {
		err = send(call.Line, hello)
	}
	if err == nil {
		call.Answer, err = receive[Answer](call.Line)
	}
	if err != nil {
		call.Close()
		return nil, err
	}
	return call, nil
}
