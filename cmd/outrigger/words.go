package main

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dustin/go-humanize/english"
)

// failureText says how a call failed, in one line.
func failureText(status int, text string) string {
	if status == 0 {
		return text
	}
	return strings.TrimSpace(fmt.Sprintf("%d %s", status, cmp.Or(text, http.StatusText(status))))
}

// timeText is in UTC, as --since and --until read it.
func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04:05Z")
}

func whenAndAgo(t time.Time) string { return timeText(t) + " (" + humanize.Time(t) + ")" }

func lettersText[N int | int64](n N) string { return english.Plural(int(n), "letter", "") }

// clipText keeps a cell from pushing a table off the screen.
func clipText(s string, width int) string {
	if runes := []rune(s); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return s
}

func commas(n int) string { return humanize.Comma(int64(n)) }

func number[N ~int | ~int64 | ~uint64](n N) string { return fmt.Sprint(n) }
