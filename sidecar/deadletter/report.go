package deadletter

import "github.com/dustin/go-humanize/english"

// Report is how long work stands. It is sent as the work goes, and last with Finished set.
// The counts are totals so far. The lists hold only what is new since the report before.
type Report struct {
	Total   int `json:"total" doc:"The letters selected, or the rows read so far."`
	Done    int `json:"done"`
	Skipped int `json:"skipped" doc:"Those that needed nothing, or no longer matched."`
	Busy    int `json:"busy" doc:"Those that were in flight, and are unchanged."`
	Failed  int `json:"failed"`

	Problems []Problem `json:"problems,omitempty" doc:"One for each that was busy or failed."`
	Diffs    []Diff    `json:"diffs,omitempty" doc:"What a repair changes, for its first few letters."`
	Warnings []string  `json:"warnings,omitempty"`

	DryRun   bool `json:"dry_run"`
	Finished bool `json:"finished"`
}

// Add folds in a later report of the same work.
func (r *Report) Add(next Report) {
	next.Problems, next.Diffs, next.Warnings = append(r.Problems, next.Problems...), append(r.Diffs, next.Diffs...), append(r.Warnings, next.Warnings...)
	*r = next
}

// Problem is why one letter or row was left as it was.
type Problem struct {
	Letter string `json:"letter,omitempty"`
	Line   int    `json:"line,omitzero" required:"false"`
	Error  string `json:"error"`
}

// reporter keeps a report, and sends it on.
type reporter struct {
	Report
	send   func(Report) bool
	warned map[string]bool
}

func (r *reporter) fail(p Problem) {
	r.Failed++
	r.Problems = append(r.Problems, p)
}

// warn says each thing once.
func (r *reporter) warn(text string) {
	if r.warned == nil {
		r.warned = map[string]bool{}
	}
	if !r.warned[text] {
		r.warned[text], r.Warnings = true, append(r.Warnings, text)
	}
}

// flush returns false once nobody is listening.
func (r *reporter) flush() bool {
	report := r.Report
	r.Problems, r.Diffs, r.Warnings = nil, nil, nil
	return r.send(report)
}

func (r *reporter) finish() {
	r.Finished = true
	r.flush()
}

func lettersText(n int) string { return english.Plural(n, "letter", "") }
