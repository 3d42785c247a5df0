package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/outrigger-sidecar/outrigger/sidecar/sidecartest"
)

// TestDemo watches the story, and then types each command that it suggests.
func TestDemo(t *testing.T) {
	t.Parallel()
	binary, err := sidecartest.Binary()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	demo, err := sidecartest.Command{Path: binary, Args: []string{"demo"}, Env: []string{"TMPDIR=" + dir}, Dir: dir}.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer demo.Kill()
	await := func(text string) {
		t.Helper()
		defer func() {
			if t.Failed() {
				t.Log(demo.Log())
			}
		}()
		eventually(t, text, func() bool { return strings.Contains(demo.Log(), text) })
	}
	await("Ctrl-C ends it")
	story := demo.Log()
	for _, want := range []string{
		"Charges for the order: 1", "Duplicates suppressed: 1", "Dead letters: 1", "Delivered: 3. New dead letters: 0", "Dead letters in all: 3",
	} {
		if !strings.Contains(story, want) {
			t.Errorf("the story lacks %q:\n%s", want, story)
		}
	}

	commands := regexp.MustCompile(`(?m)^ +(`+regexp.QuoteMeta(binary)+` .*)$`).FindAllStringSubmatch(story, -1)
	var batch string
	for _, command := range commands {
		line := strings.Replace(command[1], "approve ID", "approve "+batch, 1)
		out, err := sidecartest.Command{Path: "sh", Args: []string{"-c", line}, Dir: dir}.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(out.Stdout, "4242424242424242") {
			t.Errorf("%s shows the card number:\n%s", line, out.Stdout)
		}
		if match := regexp.MustCompile(`replay approve (\S+)`).FindStringSubmatch(out.Stdout); match != nil {
			batch = match[1]
		}
	}
	await("order 1006: 200")
	await("order 1008: 200")
	if after := strings.TrimPrefix(demo.Log(), story); strings.Contains(after, "charged order") {
		t.Errorf("the replay charged a card again:\n%s", after)
	}

	if err := demo.Stop(t.Context()); err != nil {
		t.Error(demo.Explain(err))
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "outrigger-demo-*")); len(left) > 0 {
		t.Errorf("the demo left %v behind", left)
	}
}
