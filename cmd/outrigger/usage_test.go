package main

import (
	"errors"
	"strings"
	"testing"
)

func TestHelpWritesASwitchWithNoValue(t *testing.T) {
	for _, line := range []string{"dlq discard --help", "help dlq discard"} {
		var help strings.Builder
		root := rootCommand()
		root.SetOut(&help)
		root.SetArgs(strings.Fields(line))
		if err := root.Execute(); err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{"--yes  ", "--json  ", "--help  ", "go ahead without asking\n"} {
			if !strings.Contains(help.String(), want) {
				t.Errorf("%s lacks %q:\n%s", line, want, &help)
			}
		}
	}
}

func TestAnErrorKeepsItsIndentAndCannotActOnTheTerminal(t *testing.T) {
	var got strings.Builder
	printError(&got, errors.New("cannot connect:\n\tfirst host\n\tsecond\x1b[2J"))
	if want := "outrigger: cannot connect:\noutrigger:   first host\noutrigger:   second\\x1b[2J\n"; got.String() != want {
		t.Errorf("got %q, want %q", &got, want)
	}
}
