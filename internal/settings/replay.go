package settings

import (
	"cmp"

	"github.com/railyard-mpi/railyard/btl"
)

// The keys of the settings that matter only when a dead rank is replaced.
const (
	ReplayTries  = "replay_tries"
	ReplayMemory = "replay_memory"
	ReplayDir    = "replay_dir"
)

func replayTable() []Entry {
	return []Entry{
		{Option: "WithReplayTries", Setting: btl.Setting{
			Key: ReplayTries, Kind: btl.Count, Max: 1 << 16, Default: "10",
			Usage: "the most times that one rank is replaced; its next death ends the job",
		}},
		{Option: "WithReplayMemory", Setting: btl.Setting{
			Key: ReplayMemory, Kind: btl.Size, Min: 4 << 10, Default: "256 MiB",
			Usage: "memory for a rank's log of sent messages; at half of it a save is due, and the rest goes to files",
		}},
		{Option: "WithReplayDir", Setting: btl.Setting{
			Key:   ReplayDir,
			Usage: "directory for the part of that log which does not fit in memory, and for saved messages beside object storage; /var/tmp, or TMPDIR if that is set",
		}},
	}
}

// SpillDir returns the local directory for what is too much to keep in memory. By default it is
// not /tmp, which often is memory.
func (s *Settings) SpillDir() string {
	temporary, _ := s.Lookup("TMPDIR")
	return cmp.Or(s.Text(ReplayDir), temporary, "/var/tmp")
}
