package settings

import "github.com/railyard-mpi/railyard/btl"

// The keys of the checkpoint store.
const (
	CkptDir     = "ckpt_dir"
	CkptCache   = "ckpt_cache"
	CkptScheme  = "ckpt_scheme"
	CkptFlush   = "ckpt_flush"
	CkptKeep    = "ckpt_keep"
	CkptSetSize = "ckpt_set_size"
	CkptDomain  = "ckpt_domain"
	CkptLevels  = "ckpt_levels"
	CkptWindow  = "ckpt_window"
	CkptRate    = "ckpt_rate"

	CkptFrom        = "ckpt_from"
	CkptKeepEvery   = "ckpt_keep_every"
	CkptIncremental = "ckpt_incremental"
	CkptCompress    = "ckpt_compress"
)

func storeTable() []Entry {
	return []Entry{
		{Option: "store.Config.Dir", Setting: btl.Setting{
			Key:   CkptDir,
			Usage: "the durable directory, which identifies the job's checkpoints; also a URL such as s3://bucket/job7, in a program that imports the driver",
		}},
		{Option: "store.Config.From", Setting: btl.Setting{
			Key:   CkptFrom,
			Usage: "another job's directory, only read, to restore from while this job's own has no checkpoint",
		}},
		{Option: "store.Config.Cache", Setting: btl.Setting{
			Key:   CkptCache,
			Usage: "node-local cache, in which a node saves under CACHE/NODE; unset, checkpoints go straight to the directory",
		}},
		{Option: "store.Config.Scheme", Setting: btl.Setting{
			Key:   CkptScheme,
			Usage: "protection of cached checkpoints: single, partner, xor, rs (two losses) or rs:K; xor by default on several nodes",
		}},
		{Option: "store.Config.FlushEvery", Setting: btl.Setting{
			Key: CkptFlush, Kind: btl.Count, Default: "10",
			Usage: "copy every Nth checkpoint, and the last, from the cache to the directory; 0 never",
		}},
		{Option: "store.Config.Keep", Setting: btl.Setting{
			Key: CkptKeep, Kind: btl.Count, Min: 1, Default: "2",
			Usage: "how many checkpoints stay, in the cache and in the directory",
		}},
		{Option: "store.Config.KeepEvery", Setting: btl.Setting{
			Key: CkptKeepEvery, Kind: btl.Count, Default: "0",
			Usage: "every Nth checkpoint stays in the directory for good; 0 none",
		}},
		{Option: "store.Config.Incremental", Setting: btl.Setting{
			Key: CkptIncremental, Kind: btl.Switch, Default: "off",
			Usage: "write only the blocks that have changed since the checkpoint before",
		}},
		{Option: "store.Config.Compress", Setting: btl.Setting{
			Key: CkptCompress, Kind: btl.Switch, Default: "off",
			Usage: "compress checkpoints with Zstandard",
		}},
		{Option: "store.Config.SetSize", Setting: btl.Setting{
			Key: CkptSetSize, Kind: btl.Count, Min: 2, Max: 64, Default: "8",
			Usage: "the most ranks that protect each other's checkpoints",
		}},
		{Option: "store.Config.Domain", NoFlag: true, Setting: btl.Setting{
			Key:   CkptDomain,
			Usage: "this node's failure domain, such as its rack; the node's name by default",
		}},
		{Option: "store.Config.Levels", Setting: btl.Setting{
			Key:   CkptLevels,
			Usage: "another scheme or cache for every Nth checkpoint, as in 4=xor,16=rs@/ssd",
		}},
		{Option: "store.Config.Window", Setting: btl.Setting{
			Key: CkptWindow, Kind: btl.Count, Min: 1, Default: "64",
			Usage: "the most ranks that flush or fetch at once",
		}},
		{Option: "store.Config.Rate", Setting: btl.Setting{
			Key: CkptRate, Kind: btl.Size, Default: "0",
			Usage: "bytes a second that the whole job may flush or fetch; 0 sets no limit",
		}},
	}
}
