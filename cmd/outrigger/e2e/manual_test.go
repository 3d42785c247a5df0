package e2e

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/outrigger-sidecar/outrigger/sidecar/sidecartest"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/brokertest"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func manualPage(t *testing.T, name string) string { return readText(t, "../../../docs/"+name) }

// blocks returns a page's fenced blocks in one language.
func blocks(page, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		found = append(found, match[1])
	}
	return found
}

// shell runs a script beside the sidecar, with the binary on the PATH, and returns all that it printed.
func (s sidecar) shell(script string, env ...string) string {
	s.t.Helper()
	bin := s.t.TempDir()
	if err := os.Symlink(s.Binary, filepath.Join(bin, "outrigger")); err != nil {
		s.t.Fatal(err)
	}
	out, err := sidecartest.Command{
		Path: "bash", Args: []string{"-euo", "pipefail", "-c", script}, Dir: s.Dir,
		Env: slices.Concat([]string{"PATH=" + bin + ":" + os.Getenv("PATH"), "OUTRIGGER_ADDR=", "OUTRIGGER_TOKEN="}, env, s.Env),
	}.Run(s.t.Context())
	if s.t.Log(out.Stdout + out.Stderr); err != nil {
		s.t.Fatal(err)
	}
	return out.Stdout + out.Stderr
}

var varying = regexp.MustCompile(`\([^()]*(ago|now)\)|\S*\d\S*|…|\s`)

// expectExcerpts checks a page's text blocks, less what differs between runs: IDs, numbers, times and the width of columns.
func expectExcerpts(t *testing.T, page, transcript string) {
	t.Helper()
	for line := range strings.Lines(strings.Join(blocks(page, "text"), "")) {
		if !strings.Contains(varying.ReplaceAllString(transcript, ""), varying.ReplaceAllString(line, "")) {
			t.Errorf("the page shows a line that no command printed: %s", line)
		}
	}
}

func TestGettingStarted(t *testing.T) {
	t.Parallel()
	for program, install := range map[string]string{"bash": "bash", "jq": "jq", "redis-cli": "redis-tools", "node": "Node.js 26"} {
		needProgram(t, program, install)
	}
	// The test starts the programs that the page puts in the background, on free ports.
	_, redisPort, _ := net.SplitHostPort(brokertest.Own(t, brokertest.Redis, brokertest.Options{}).Addr)
	address, err := sidecartest.FreeAddress(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	_, appPort, _ := net.SplitHostPort(address)
	example, _ := filepath.Abs(filepath.Join(examplesDir, "consumer.ts"))
	app := startApp(t, sidecartest.Command{Path: "node", Args: []string{example}, Dir: t.TempDir(), Env: []string{"HOST=127.0.0.1", "PORT=" + appPort}})
	if err := app.AwaitPort(t.Context(), address); err != nil {
		t.Fatal(err)
	}
	_, page, _ := strings.Cut(strings.NewReplacer("6399", redisPort, "8080", appPort).Replace(manualPage(t, "getting-started.md")), "## 2.")
	steps := slices.DeleteFunc(blocks(page, "sh"), func(block string) bool { return strings.HasSuffix(block, " &\n") })
	if _, err := (sidecartest.Command{Path: "bash", Args: []string{"-ec", steps[0]}, Dir: t.TempDir()}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}

	s := start(t, blocks(page, "yaml")[0])
	if books := s.awaitBooks(1, 1); books.Duplicates != 1 {
		t.Errorf("the books: %+v", books)
	}
	expectExcerpts(t, page, s.shell(strings.Join(steps[1:], "")))
	s.awaitBooks(2, 0)
}

func TestDocsListEveryAdminEndpointAndNoOther(t *testing.T) {
	t.Parallel()
	s := start(t, oneRoute("inbox", newConsumer(t, always(http.StatusOK))))
	token, err := s.Token()
	if err != nil {
		t.Fatal(err)
	}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.Admin+"/v1/openapi.json", http.NoBody)
	request.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	var document struct {
		Paths map[string]map[string]struct {
			Responses map[string]struct {
				Content map[string]struct{} `json:"content"`
			} `json:"responses"`
		} `json:"paths"`
	}
	if err := json.UnmarshalRead(resp.Body, &document); err != nil {
		t.Fatal(err)
	}

	table, _, _ := strings.Cut(manualPage(t, "api.md"), "## The app port")
	rows := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| `.+?` \\| .+? \\|").FindAllString(table, -1) {
		rows[row] = true
	}
	answers := map[string]string{"application/json": "object", "application/jsonl": "lines", "text/csv": "CSV", "application/octet-stream": "file"}
	for path, methods := range document.Paths {
		for method, operation := range methods {
			answer := answers[strings.Join(slices.Collect(maps.Keys(operation.Responses["200"].Content)), "")]
			row := fmt.Sprintf("| `%s %s` | %s |", strings.ToUpper(method), path, answer)
			if !rows[row] {
				t.Errorf("docs/api.md lacks the row %s", row)
			}
			delete(rows, row)
		}
	}
	for row := range rows {
		t.Errorf("docs/api.md has the row %s, and the API does not", row)
	}
}
