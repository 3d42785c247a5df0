package trail

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
	"github.com/outrigger-sidecar/outrigger/sidecar/store/badgerstore"
)

var quiet = slog.New(slog.DiscardHandler)

// dock is a real store on a test clock, and a sink that can fail.
type dock struct {
	t         *testing.T
	db        store.Store
	committer *store.Committer

	mu    sync.Mutex
	down  bool
	tries int
	got   strings.Builder
}

func atDock(t *testing.T, test func(*dock)) {
	synctest.Test(t, func(t *testing.T) {
		db, err := badgerstore.Open(badgerstore.Options{Dir: t.TempDir(), Log: quiet})
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		d := &dock{t: t, db: db, committer: store.NewCommitter(db, quiet)}
		defer d.committer.Close()
		test(d)
	})
}

func (d *dock) act(n int) {
	for range n {
		d.committer.Submit(store.Change{Log: [][]byte{audit.Act{Who: "lead", Action: "route.pause"}.Entry()}}, nil)
	}
}

func (d *dock) setDown(down bool) (tries int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.down = down
	return d.tries
}

func (d *dock) sink(place string) Sink {
	return Sink{Name: "test", place: place, write: func(_ context.Context, lines []byte) error {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.tries++; d.down {
			return errors.New("down")
		}
		if len(lines) > 2*maxBatch {
			d.t.Errorf("a batch of %d bytes", len(lines))
		}
		d.got.Write(lines)
		return nil
	}}
}

// start runs a shipper until stop, which ends with the last flush.
func (d *dock) start(sink Sink) (s *Shipper, stop func()) {
	s, err := NewShipper(d.t.Context(), sink, d.db, d.committer, quiet)
	if err != nil {
		d.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(d.t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	return s, func() {
		cancel()
		running.Wait()
		s.Flush(d.t.Context())
		synctest.Wait()
	}
}

func (d *dock) expect(entries uint64, repeats int) {
	d.t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if v, err := verifyFiles(CopyOptions{}, d.got.String()); err != nil || !v.OK || v.Entries != entries || v.Repeats != repeats {
		d.t.Errorf("the sink has %+v, %v; want %d entries and %d repeats", v, err, entries, repeats)
	}
}

func TestShippingOutlastsAnOutageAndARestart(t *testing.T) {
	atDock(t, func(d *dock) {
		s, stop := d.start(d.sink("a"))
		d.act(2)
		time.Sleep(2 * shipEvery)
		d.expect(2, 0)

		d.setDown(true)
		d.act(1000)
		time.Sleep(10 * time.Minute)
		if tries := d.setDown(true); s.Lag() != 1000 || tries < 10 || tries > 25 {
			d.t.Errorf("the lag is %d after %d tries", s.Lag(), tries)
		}
		stop()

		s, stop = d.start(d.sink("a"))
		time.Sleep(time.Minute)
		d.setDown(false)
		time.Sleep(time.Minute)
		d.expect(1002, 0)

		d.act(1)
		stop()
		if d.expect(1003, 0); s.Lag() != 0 {
			d.t.Errorf("the lag is %d after the last flush", s.Lag())
		}

		_, stop = d.start(d.sink("a new place"))
		stop()
		d.expect(1003, 1003)
	})
}

func TestAHungSinkDoesNotHoldUpTheStop(t *testing.T) {
	atDock(t, func(d *dock) {
		release := make(chan error)
		defer close(release)
		s, stop := d.start(Sink{write: func(context.Context, []byte) error { return <-release }})
		d.act(1)
		time.Sleep(time.Minute)
		began := time.Now()
		if stop(); time.Since(began) > 2*lastShipment || s.Lag() != 1 {
			d.t.Errorf("the stop took %s, and left a lag of %d", time.Since(began), s.Lag())
		}
	})
}

func TestTheFileSurvivesATornWriteAndRotation(t *testing.T) {
	path, lines := filepath.Join(t.TempDir(), "audit.jsonl"), fiveEntries().lines(t.Context())
	sink, err := FileSink(path)
	if err != nil {
		t.Fatal(err)
	}
	write := func(lines ...string) error { return sink.write(t.Context(), []byte(strings.Join(lines, ""))) }
	err = errors.Join(write(lines[0], lines[1][:30]), write(lines[:3]...), os.Rename(path, path+".1"), write(lines[3:]...))
	rotated, rotatedErr := os.ReadFile(path + ".1")
	current, currentErr := os.ReadFile(path)
	if err := errors.Join(err, rotatedErr, currentErr); err != nil {
		t.Fatal(err)
	}
	if v, err := verifyFiles(CopyOptions{}, string(rotated), string(current)); err != nil || !v.OK || v.Entries != 5 || v.CutOff != 1 {
		t.Errorf("got %+v, %v", v, err)
	}
	if _, err := FileSink(filepath.Join(path, "below")); err == nil || !strings.HasPrefix(err.Error(), "audit.file: ") {
		t.Errorf("a path that cannot be written: got %v", err)
	}
}

func TestADamagedCursorShipsTheLogFromItsStart(t *testing.T) {
	atDock(t, func(d *dock) {
		s, stop := d.start(d.sink("a"))
		d.act(2)
		stop()
		damage := store.Record{Table: string(cursors), Key: s.key, Value: []byte("\xff")}
		if err := d.committer.Commit(d.t.Context(), store.Change{Records: []store.Record{damage}}); err != nil {
			d.t.Fatal(err)
		}
		_, stop = d.start(d.sink("a"))
		stop()
		d.expect(2, 2)
	})
}
