package demo

import (
	"context"

	"github.com/outrigger-sidecar/outrigger/sidecar/client"
	"github.com/outrigger-sidecar/outrigger/sidecar/console/session"
	"github.com/outrigger-sidecar/outrigger/sidecar/deadletter"
	"github.com/outrigger-sidecar/outrigger/sidecar/local"
	"github.com/outrigger-sidecar/outrigger/sidecar/message"
)

// handOver prints the commands that lead through the recovery loop.
func (d *demo) handOver(ctx context.Context) error {
	var bug deadletter.Letter
	for l, err := range d.admin.Many[deadletter.Letter](ctx, client.Request{Path: "/v1/letters"}) {
		if err != nil {
			return err
		}
		if l.Class == message.Transient {
			bug = l
		}
	}
	// Without it, a command could reach a real sidecar that is running beside the demo.
	store := ""
	if card, err := local.Find("", ""); err != nil || card.Store != d.store {
		store = " --store '" + d.store + "'"
	}

	link, err := d.admin.One[session.Link](ctx, client.Post("/v1/console/links", struct{}{}))
	if err != nil {
		return err
	}
	d.voice.say("\nYou are on call. Open the console with this link, which works once:\n\n   %s/%s\n\nOr, in another terminal:", d.admin.URL(), link.URL)
	for _, step := range [][2]string{
		{"See that the books balance", "status"},
		{"Learn why letters are dead", "dlq causes"},
		{"Read one's story, with the card number masked", "dlq show " + bug.ID},
		{"Plan a replay of that cause; nothing is sent yet", "replay plan --cause " + bug.Cause + ` --reason "tax rate added"`},
		{"Approve the plan by its ID, and watch this terminal: no card is charged again", "replay approve ID"},
		{"Repair the poison message, for a replay of its own",
			`dlq repair --class poison --patch '[{"op":"replace","path":"/cents","value":1250}]' --reason "was a string" --yes`},
		{"See who did what", "audit list"},
		{"Get a new link to the console", "console"},
	} {
		d.voice.say("\n   # %s\n   %s %s%s", step[0], d.Program, step[1], store)
	}
	d.voice.say("\nThe demo keeps running. Ctrl-C ends it and deletes its data.\n")
	return nil
}
