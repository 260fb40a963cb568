package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/railyard-mpi/railyard/btl"
)

// The keys of the settings that say what is restored, and when and how a cut is taken.
const (
	CkptInterval      = "ckpt_interval"
	CkptMTBF          = "ckpt_mtbf"
	CkptTimeLimit     = "ckpt_time_limit"
	CkptTimeout       = "ckpt_timeout"
	CkptMessageMemory = "ckpt_message_memory"
	CkptResume        = "ckpt_resume"
	CkptAsync         = "ckpt_async"
	CkptAsyncMemory   = "ckpt_async_memory"
)

func scheduleTable() []Entry {
	return []Entry{
		{Option: "ckpt.Config.Resume", Setting: btl.Setting{
			Key: CkptResume, Default: "auto",
			Usage: "what to restore: auto (the last checkpoint, if it is this computation's), any (whatever its arguments), must (as auto, and none is an error), never, or a checkpoint's number",
		}},
		{Option: "ckpt.Config.Interval", Setting: btl.Setting{
			Key: CkptInterval, Kind: btl.Duration, Default: "0",
			Usage: "time after one checkpoint until the next is due; 0 never",
		}},
		{Option: "ckpt.Config.MTBF", Setting: btl.Setting{
			Key: CkptMTBF, Kind: btl.Duration, Default: "0",
			Usage: "the job's mean time between failures, from which the best interval is worked out; 0 if unknown",
		}},
		{Option: "ckpt.Config.TimeLimit", Setting: btl.Setting{
			Key: CkptTimeLimit, Kind: btl.Duration, Default: "0",
			Usage: "time within which the job is to have saved and stopped; 0 sets no limit",
		}},
		{Option: "ckpt.Config.Timeout", Setting: btl.Setting{
			Key: CkptTimeout, Kind: btl.Duration, Min: 1, Default: "5m",
			Usage: "how long a save waits for every rank to reach the cut",
		}},
		{Option: "ckpt.Config.MessageMemory", Setting: btl.Setting{
			Key: CkptMessageMemory, Kind: btl.Size, Default: "32 MiB",
			Usage: "memory for the long messages that a checkpoint has taken in; the rest wait in files",
		}},
		{Option: "ckpt.Config.Async", Setting: btl.Setting{
			Key: CkptAsync, Kind: btl.Switch, Default: "off",
			Usage: "Save returns once it has copied the state in memory, and the copy is written while the program goes on",
		}},
		{Option: "ckpt.Config.AsyncMemory", Setting: btl.Setting{
			Key: CkptAsyncMemory, Kind: btl.Size, Min: 1, Default: "1 GiB",
			Usage: "the most memory that a rank's copy may take; Save writes the rest before it returns",
		}},
	}
}

// ParseResume reads a value of CkptResume, forgiving letter case, spaces and leading zeros.
func ParseResume(text string) (string, error) {
	word := cmp.Or(strings.ToLower(strings.TrimSpace(text)), "auto")
	if id, err := strconv.ParseUint(word, 10, 64); err == nil && id > 0 {
		return strconv.FormatUint(id, 10), nil
	}
	if !slices.Contains([]string{"auto", "any", "must", "never"}, word) {
		return "", fmt.Errorf("%.80q is not auto, any, must, never, or the number of a checkpoint, from 1", text)
	}
	return word, nil
}
