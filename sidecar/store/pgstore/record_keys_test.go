package pgstore

import (
	"bytes"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

// A table that is left out keeps its keys in the clear, so whoever adds one must decide.
func TestEveryTableHasALayout(t *testing.T) {
	declared := regexp.MustCompile(`(?m)(?:Table\[.*\]|^\t\w+Index) += "([\w.-]+)"`)
	root, found := os.DirFS("../../.."), map[string]bool{}
	err := fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "/storetest/") {
			return err
		}
		source, err := fs.ReadFile(root, path)
		for _, match := range declared.FindAllSubmatch(source, -1) {
			table := string(match[1])
			if _, listed := layouts[table]; !listed {
				t.Errorf("%s declares the table %s; add it to layouts in record_keys.go", path, table)
			}
			found[table] = true
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for table := range layouts {
		if !found[table] {
			t.Errorf("nothing declares the table %s", table)
		}
	}
}

func TestAGuessAtARecordsKeyCannotBeChecked(t *testing.T) {
	const guess, event = "5f2b8c1d9e0a7b36", "0123456789\x00/cdef"
	ours, _ := newSealer([]byte("one key"))
	theirs, _ := newSealer([]byte("another"))
	for table, prefix := range map[string]string{
		"effect": "", "effect.open": "", "effect.differs": "", "effect.event": "orders\x00" + event, "effect.expiry": "\x00\x00\x00\x00/\x00\x01\x02",
		"done_ids": "", "import_receipts": "", "replay_stopped_keys": "batch/", "alerts": "", "audit-cursors": "",
	} {
		name := ours.recordKey(table, prefix+guess)
		switch {
		case bytes.Contains(name, []byte(guess)), bytes.Contains(name, []byte(event)), bytes.Equal(name, theirs.recordKey(table, prefix+guess)):
			t.Errorf("%s: %q gives its key away", table, name)
		case !bytes.HasPrefix(name, ours.recordKey(table, prefix)), ours.keyOf(table, name) != prefix+guess:
			t.Errorf("%s: a scan would not find %q, or not read it back", table, name)
		}
	}
	if early, late := ours.recordKey("effect.expiry", "00000001z"), ours.recordKey("effect.expiry", "00000002a"); bytes.Compare(early, late) >= 0 {
		t.Error("effects no longer expire in order")
	}
}
