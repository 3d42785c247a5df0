package main

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar"
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// manual returns each page's text by its path.
func manual(t *testing.T) map[string]string {
	paths, _ := filepath.Glob("../../docs/*.md")
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md", "../../CONTRIBUTING.md") {
		pages[path] = readPage(t, path)
	}
	return pages
}

var (
	fencedBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	quoted      = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	invocation  = regexp.MustCompile(`(?m)(?:^|[ (])(?:outrigger )+([a-z][^|)#&\n]*)`)
	flagName    = regexp.MustCompile(`(?:^|[ (\[])--([a-z][a-z-]*)`)
)

// commandLines finds what a page tells the reader to type, less the program's name.
func commandLines(root *cobra.Command, page string) (lines []string) {
	var typed []string
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		if block[1] == "sh" || block[1] == "console" {
			typed = append(typed, strings.ReplaceAll(block[2], "\\\n", ""))
		}
	}
	for _, span := range codeSpan.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		text := strings.ReplaceAll(span[1], "\n", " ")
		if first, _, more := strings.Cut(text, " "); more && slices.ContainsFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == first }) {
			text = "outrigger " + text
		}
		typed = append(typed, text)
	}
	for _, match := range invocation.FindAllStringSubmatch(quoted.ReplaceAllString(strings.Join(typed, "\n"), "X"), -1) {
		lines = append(lines, match[1])
	}
	return lines
}

func TestTheManualsCommandsAndFlagsExist(t *testing.T) {
	root, checked := rootCommand(), 0
	root.InitDefaultCompletionCmd()
	for path, page := range manual(t) {
		for _, line := range commandLines(root, page) {
			// The first is Envoy's own program, and the second stands for any shell.
			if strings.HasPrefix(line, "envoy -") || line == "completion SHELL" {
				continue
			}
			checked++
			cmd, rest, err := root.Find(strings.Fields(line))
			if err != nil || cmd.HasSubCommands() && len(rest) > 0 {
				t.Errorf("%s: outrigger %s: no such command", path, line)
				continue
			}
			for _, flag := range flagName.FindAllStringSubmatch(line, -1) {
				if cmd.Flag(flag[1]) == nil {
					t.Errorf("%s: outrigger %s: no flag --%s", path, line, flag[1])
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no commands")
	}
}

func TestTheManualsConfigsLoad(t *testing.T) {
	variable := regexp.MustCompile(`\$\{(\w+)\}`)
	for path, page := range manual(t) {
		for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
			if block[1] != "yaml" {
				continue
			}
			text := block[2]
			for _, name := range variable.FindAllStringSubmatch(text, -1) {
				switch {
				case strings.HasSuffix(name[1], "QUEUE_URL"):
					t.Setenv(name[1], "sqs://jobs")
				case strings.HasSuffix(name[1], "_URL"), strings.HasSuffix(name[1], "_WEBHOOK"):
					t.Setenv(name[1], "http://127.0.0.1:1")
				default:
					t.Setenv(name[1], "value-of-"+name[1])
				}
			}
			if !strings.Contains("\n"+text, "\nroutes:") {
				text += "routes:\n  orders: {from: inbox, to: \"http://127.0.0.1:1\"}\n"
			}
			if _, err := config.Parse(path, []byte(text), sidecar.CheckSource); err != nil {
				t.Errorf("%v\n%s", err, text)
			}
		}
	}
}

func TestASettingFlagsHelpGivesItsDefault(t *testing.T) {
	settings := func(flags ...string) *config.Config {
		cmd := checkCommand()
		if err := cmd.ParseFlags(append(flags, "--from=inbox", "--to=http://127.0.0.1:1")); err != nil {
			t.Fatal(err)
		}
		cfg, err := readSettings(cmd, nil)
		if err != nil {
			t.Fatal(err)
		}
		return cfg
	}
	for _, f := range settingFlags {
		if _, value, given := strings.Cut(f.usage, "(default "); given {
			var with []string
			if f.name == "run-dir" {
				with = []string{"--store=postgres://127.0.0.1:1/shop"}
			}
			if value = strings.TrimSuffix(value, ")"); !reflect.DeepEqual(settings(append(with, "--"+f.name, value)...), settings(with...)) {
				t.Errorf("the default of --%s is not %s", f.name, value)
			}
		}
	}
}

// The adapters' errors list their schemes and parameters.
func TestTheManualHasEveryBrokersParametersAndNoOther(t *testing.T) {
	page := readPage(t, "../../docs/brokers.md")
	section := func(title string) string {
		return regexp.MustCompile(`(?s)\n##+ [^\n]*` + title + `[^\n]*\n.*?\n## `).FindString(page)
	}
	refusal := func(url, before string) []string {
		_, list, found := strings.Cut(sidecar.CheckSource(url).Error(), before)
		if !found {
			t.Fatalf("%s: %v", url, sidecar.CheckSource(url))
		}
		return strings.Split(list, ", ")
	}
	for _, scheme := range refusal("carrierpigeon://host", "use one of ") {
		if !strings.Contains(page, "`"+scheme) {
			t.Errorf("docs/brokers.md lacks %s", scheme)
		}
	}

	parameter := regexp.MustCompile("`([a-z][a-z0-9_]*)(?:=\\w+)?`")
	firstCells := func(text string) (names []string) {
		for _, row := range regexp.MustCompile(`(?m)^\| (.*?) \|`).FindAllStringSubmatch(regexp.MustCompile(`(?m)^\| (Part|Parameter) \|.*\n(\|.*\n)+`).FindString(text), -1) {
			for _, name := range parameter.FindAllStringSubmatch(row[1], -1) {
				names = append(names, name[1])
			}
		}
		return names
	}
	tls := firstCells(section("TLS"))
	for _, row := range regexp.MustCompile("(?m)^\\| ([^|]+) \\| `(\\w+)://").FindAllStringSubmatch(page, -1) {
		documented := firstCells(section(strings.Fields(row[1])[0]))
		taken := refusal(row[2]+"://host?carrierpigeon=1", "it takes ")
		if slices.Contains(taken, tls[0]) {
			documented = append(documented, tls...)
		}
		slices.Sort(documented)
		if slices.Sort(taken); !slices.Equal(documented, taken) {
			t.Errorf("%s: docs/brokers.md has %v, and the adapter takes %v", row[1], documented, taken)
		}
	}
}
