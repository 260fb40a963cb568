package xpmem

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/xpmem/internal/driver"
)

// priority puts XPMEM ahead of shm's cross-memory attach.
const priority = btl.PriorityNode + 50

func open(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
	device, err := driver.Open()
	if err != nil {
		return nil, err
	}
	return openOn(device, cfg)
}

func openOn(device driver.Device, cfg *btl.Config) ([]btl.Module, error) {
	if err := selfTest(device); err != nil {
		return nil, fmt.Errorf("driver %s fails the self-test: %w", device.Version(), err)
	}
	own, err := newCard()
	if err != nil {
		return nil, err
	}
	regions, err := newRegions(device)
	if err != nil {
		return nil, err
	}
	own.Segment, own.Table = regions.everything, driver.Address(regions.table)
	regions.table.seal.Store(own.seal(cfg.Key, cfg.Rank, cfg.Incarnation))
	return []btl.Module{&module{
		cfg:     cfg,
		device:  device,
		card:    own,
		regions: regions,
		cache:   newCache(device, cfg.Settings.Int(attachmentsSetting), cfg.Logger),
		peers:   make(map[int]*peer),
	}}, nil
}

// selfTest tries, on this process, everything that the module relies on.
func selfTest(device driver.Device) (err error) {
	process, err := openProcess(os.Getpid())
	if err != nil {
		return fmt.Errorf("a peer's death could not be seen: %w", err)
	}
	process.Close()

	const before, after = 0x5a, 0xc3
	var pins runtime.Pinner
	defer pins.Unpin()
	target := new(byte)
	pins.Pin(target)
	*target = before
	at := driver.Address(target)
	pages := pagesOf(at, 1)

	segment, err := device.Make(pages.start, pages.size)
	if err != nil {
		return err
	}
	view, err := device.Attach(segment, 0, pages.size)
	if err != nil {
		return errors.Join(err, device.Remove(segment))
	}
	defer func() { err = errors.Join(err, view.Detach()) }()

	got := make([]byte, 1)
	err = errors.Join(view.Read(got, at-pages.start), view.Write([]byte{after}, at-pages.start), device.Remove(segment))
	switch {
	case err != nil:
		return err
	case got[0] != before || *target != after:
		return errors.New("an attachment does not show the memory that was attached")
	case !errors.Is(view.Read(got, at-pages.start), driver.ErrFault):
		return errors.New("an attachment outlives its segment")
	}
	return nil
}
