package client

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFailedCallNamesTheCureThatFitsIt(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) }))
	defer server.Close()
	call := func(caFile string) error {
		c, err := Connect(Options{Addr: server.URL, Token: "token", CAFile: caFile})
		if err != nil {
			t.Fatal(err)
		}
		_, err = c.One[struct{}](t.Context(), Request{Path: "/v1/status"})
		return err
	}

	if err := call(""); err == nil || !strings.Contains(err.Error(), "OUTRIGGER_CA_FILE") {
		t.Errorf("an unknown authority: %v", err)
	}
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := call(caFile); err != nil {
		t.Errorf("after the cure: %v", err)
	}
	server.Close()
	if err := call(caFile); err == nil || !strings.Contains(err.Error(), "check that it is running") {
		t.Errorf("a stopped sidecar: %v", err)
	}
}
