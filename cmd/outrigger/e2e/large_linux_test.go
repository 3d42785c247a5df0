package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
)

// The figures of docs/limits.md are for these steps.
func TestTheLargestLetterGoesInAndOutInBoundedMemory(t *testing.T) {
	t.Parallel()
	const size, mostMiB = 63 << 20, 300
	config := oneRoute("inbox", newConsumer(t, func(*call, *reply) int { return http.StatusOK }), byID, "max_size: 64MiB")
	from, to := start(t, config, "GOMEMLIMIT=512MiB"), startReplicas(t, newDatabase(t), longLease+config)[0]
	peaks := map[string]func() uint64{"Badger": from.watchMemory(), "PostgreSQL": to.watchMemory()}
	token, err := from.Token()
	mustDo(t, err)

	// Its escapes make a request larger than 64 MiB.
	// Quoting or parsing it here would be most of the test's time under the race detector.
	text := strings.Repeat("text", 28)
	body := strings.Repeat(`a "line" of `+text+"...\n", size/128)
	escaped := strings.Repeat(`a \"line\" of `+text+`...\n`, size/128)
	var wg sync.WaitGroup
	for i := range 2 {
		wg.Go(func() {
			start := fmt.Sprintf(`{"origin":"a queue","letters":[{"class":"poison","receipt":"%d","message_id":"%[1]d","body":"`, i)
			batch := io.MultiReader(strings.NewReader(start), strings.NewReader(escaped), strings.NewReader(`"}]}`))
			if status, answer := send(t, http.MethodPost, "http://"+from.Admin+"/v1/letters/import/foreign", bearer(token), batch); status != http.StatusOK {
				t.Errorf("%d %s", status, answer)
			}
		})
	}
	wg.Wait()
	id, dir := from.list[deadletter.Letter]("dlq", "list")[0].ID, t.TempDir()
	fixed, export := filepath.Join(dir, "fixed"), filepath.Join(dir, "export.jsonl")
	mustDo(t, os.WriteFile(fixed, []byte("fixed"+body), 0o600))
	from.run("dlq", "repair", id, "--file", fixed, "--reason", "test")
	if out, err := from.Run(t.Context(), "dlq", "export", id, "-o", export, "--reason", "test"); err != nil || !strings.Contains(out.Stderr, "1 letter.") {
		t.Fatalf("%+v: %v", out, err)
	}
	to.run("dlq", "import", export)
	for revision, want := range []string{escaped, "fixed" + escaped} {
		got := to.run("dlq", "show", id, "--revision", fmt.Sprint(revision), "--reveal", "--reason", "test", "--json")
		if !strings.Contains(got, `"`+want+`"`) {
			t.Errorf("revision %d came back changed, in %d bytes", revision, len(got))
		}
	}
	for name, peak := range peaks {
		if t.Logf("%s: %d MiB at most", name, peak()); peak() > mostMiB {
			t.Errorf("the sidecar on %s took more than %d MiB", name, mostMiB)
		}
	}
}

func TestALetterWithLargeRevisionsIsRestoredAndMigratedWhole(t *testing.T) {
	t.Parallel()
	config := oneRoute("inbox", newConsumer(t, func(*call, *reply) int { return http.StatusUnprocessableEntity }), byID)
	s, database, dir := start(t, config), newDatabase(t), t.TempDir()
	s.post(bulky(9 << 20)(1))
	s.awaitBooks(0, 1)
	id := s.object[deadletter.Letter]("dlq", "list").ID
	s.run("dlq", "repair", id, "--patch", `[{"op":"add","path":"/fixed","value":true}]`, "--reason", "test")
	export := func(s sidecar) [sha256.Size]byte {
		return sha256.Sum256([]byte(s.run("dlq", "export", "--reason", "test")))
	}
	want, backup, restored := export(s), filepath.Join(dir, "backup"), filepath.Join(dir, "store")
	s.run("store", "backup", backup)
	s.run("store", "restore", backup, "--to", restored)
	s.run("store", "migrate", "--from", restored, "--to", database)
	if export(startReplicas(t, database, longLease+config)[0]) != want {
		t.Error("the letter has changed")
	}
}
