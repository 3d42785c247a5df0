package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/sidecar/api"
	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter/archive"
)

func repairInEditor(cmd *cobra.Command, req deadletter.RepairRequest) error {
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"))
	if editor == "" {
		return errors.New("give the new body with --file or --patch, or set EDITOR to edit it")
	}
	// The count refuses a letter that cannot be repaired, before anything is revealed or typed.
	if _, err := countLetters(cmd, deadletter.Repair, req.Target); err != nil {
		return err
	}
	story, err := askStory(cmd, client.Post("/v1/letters/"+url.PathEscape(req.Selection.IDs[0])+"/reveal", api.RevealRequest{Reason: req.Reason}))
	switch {
	case err != nil:
		return fmt.Errorf("%w, or repair it unseen with --file or --patch", err)
	case story.Payload == nil || !utf8.ValidString(string(story.Payload.Body)):
		return errors.New("the body is not text, so an editor would damage it; repair it with --file")
	}
	before := indentBody(string(story.Payload.Body))
	path, after, err := edit(cmd, editor, before)
	if err == nil && strings.TrimSpace(after) == strings.TrimSpace(before) {
		err = errors.New("the body was not changed, so nothing was stored")
	}
	if err != nil {
		_ = os.Remove(path)
		return err
	}
	req.Body, req.Revision, req.Reveal = archive.Text(after), &story.Revision, true
	if err := runRepair(cmd, req); err != nil {
		return fmt.Errorf("%w\nyour edit is kept in %s; correct it, give it to --file, and then delete it", err, path)
	}
	return os.Remove(path)
}

// edit lets a person change text in a file that only they can read.
func edit(cmd *cobra.Command, editor, text string) (path, edited string, err error) {
	f, err := os.CreateTemp("", "outrigger-repair-*.json")
	if err != nil {
		return "", "", err
	}
	_, err = f.WriteString(text)
	if err := errors.Join(err, f.Close()); err != nil {
		return f.Name(), "", err
	}
	// EDITOR is a command line by custom, as in "code --wait".
	words := []string{"sh", "-c", editor + ` "$1"`, "sh"}
	if runtime.GOOS == "windows" {
		words = []string{"cmd", "/c", editor}
	}
	run := exec.CommandContext(cmd.Context(), words[0], append(words[1:], f.Name())...) //nolint:gosec // the user's own editor
	run.Stdin, run.Stdout, run.Stderr = cmd.InOrStdin(), cmd.ErrOrStderr(), cmd.ErrOrStderr()
	if err := run.Run(); err != nil {
		return f.Name(), "", fmt.Errorf("the editor (%s) failed, so nothing was stored: %w", editor, err)
	}
	edited, err = readText(cmd, f.Name())
	return f.Name(), edited, err
}
