package archive

import (
	"bytes"
	"testing"
)

func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"id":"019b8f3a-0000-7000-8000-000000000000","route":"a","state":"dead","payloads":[{"body":"base64:AA=="}]}` + "\r\n{"))
	f.Add([]byte("a title\nsep=;\nid;details;body\n1;\"{\"\"route\"\":1}\";'=1\n\"a"))
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	const id = `{"id":"019b8f3a-0000-7000-8000-000000000000",`
	f.Add([]byte(id + `"event_key":"000102030405060708090a0b0c0d0e0f","body_hash":"ef46db3751d8e999","follows":{"revisions":1}}` + "\n" +
		id + `"body":"{}","piece":{"part":"envelope","size":2,"hash":"2e1472b57af294d1"}}` + "\n" + id + `"piece":{"part":"body","hash":"ef46db3751d8e999"}}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		for row, err := range Read(bytes.NewReader(file)) {
			if row.Err == nil && row.Large != nil {
				for revision := range row.Letter.Revision + 1 {
					m, err := row.Large(revision)
					if row.Payloads, row.Err = append(row.Payloads, m), err; err != nil {
						break
					}
				}
			}
			if err == nil && row.Err == nil && len(row.Payloads) != row.Letter.Revision+1 {
				t.Errorf("line %d has %d payloads for revision %d", row.Line, len(row.Payloads), row.Letter.Revision)
			}
		}
	})
}
