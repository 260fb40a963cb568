package storelink

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// Configure fills the fields of cfg that are zero from the settings. Node and
// Logger are left to the caller.
func Configure(cfg store.Config, s *settings.Settings) (_ store.Config, err error) {
	cfg.Dir = cmp.Or(cfg.Dir, s.Text(settings.CkptDir))
	cfg.From = cmp.Or(cfg.From, s.Text(settings.CkptFrom))
	cfg.Cache = cmp.Or(cfg.Cache, s.Text(settings.CkptCache))
	cfg.Domain = cmp.Or(cfg.Domain, s.Text(settings.CkptDomain))
	cfg.FlushEvery = cmp.Or(cfg.FlushEvery, s.Int(settings.CkptFlush), store.Never)
	cfg.Keep = cmp.Or(cfg.Keep, s.Int(settings.CkptKeep))
	cfg.KeepEvery = cmp.Or(cfg.KeepEvery, s.Int(settings.CkptKeepEvery))
	cfg.Incremental = cfg.Incremental || s.Bool(settings.CkptIncremental)
	cfg.Compress = cfg.Compress || s.Bool(settings.CkptCompress)
	cfg.SetSize = cmp.Or(cfg.SetSize, s.Int(settings.CkptSetSize))
	cfg.Window = cmp.Or(cfg.Window, s.Int(settings.CkptWindow))
	cfg.Rate = cmp.Or(cfg.Rate, int64(s.Int(settings.CkptRate)))
	if text := s.Text(settings.CkptScheme); cfg.Scheme == "" && text != "" {
		if cfg.Scheme, err = store.ParseScheme(text); err != nil {
			return cfg, fmt.Errorf("%w: %w", store.ErrInvalid, s.Blame(settings.CkptScheme, err))
		}
	}
	if cfg.Levels == nil {
		if cfg.Levels, err = ParseLevels(s.Text(settings.CkptLevels)); err != nil {
			return cfg, fmt.Errorf("%w: %w", store.ErrInvalid, s.Blame(settings.CkptLevels, err))
		}
	}
	return cfg, nil
}

// ParseLevels reads a list such as "4=xor,16=rs@/ssd,64=@/burst".
func ParseLevels(text string) (levels []store.Level, _ error) {
	for item := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		interval, rest, _ := strings.Cut(item, "=")
		scheme, cache, _ := strings.Cut(rest, "@")
		every, err := strconv.Atoi(strings.TrimSpace(interval))
		if err != nil || every < 2 || strings.TrimSpace(scheme+cache) == "" {
			return nil, fmt.Errorf("%q is not N=SCHEME, N=SCHEME@CACHE or N=@CACHE, with N from 2", item)
		}
		l := store.Level{Every: every, Cache: strings.TrimSpace(cache)}
		if strings.TrimSpace(scheme) != "" {
			if l.Scheme, err = store.ParseScheme(scheme); err != nil {
				return nil, err
			}
		}
		levels = append(levels, l)
	}
	return levels, nil
}
