package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar"
	"github.com/outrigger-sidecar/outrigger/sidecar/republish"
)

const routeKey = "routes.default."

// settingFlags are the second form of run. Each stands for one key of a config file.
var settingFlags = []struct{ name, key, usage string }{
	{"from", routeKey + "from", "the queue: a broker's `URL`, or inbox"},
	{"to", routeKey + "to", "the consumer's `URL`"},
	{"health", routeKey + "health", "a `path` on the consumer, or a URL, that must answer 2xx for delivery to go on"},
	{"dialect", routeKey + "dialect", "the `name` of the request's form: plain, cloudevents, sqsd, pubsub-push or dapr (default plain)"},
	{"concurrency", routeKey + "concurrency", "the `number` of calls in flight (default 16)"},
	{"timeout", routeKey + "timeout", "the `duration` that a call may take (default 1m)"},
	{"attempts", routeKey + "retry.attempts", "the `number` of calls for one message, the first included (default 12)"},
	{"initial", routeKey + "retry.initial", "the first retry's `delay` (default 1s)"},
	{"max", routeKey + "retry.max", "the longest retry `delay` (default 10m)"},
	{"delays", routeKey + "retry.delays", "an exact `list` of retry delays, such as 10s,1m,5m"},
	{"deadline", routeKey + "retry.deadline", "the `duration` that bounds failures which spend no attempt (default 24h)"},
	{"dedupe-window", routeKey + "dedupe.window", "the `duration` for which a finished event is remembered (default 24h)"},
	{"max-age", routeKey + "max_age", "the `age` past which a message is not sent"},
	{"max-size", routeKey + "max_size", "the largest body's `size` (default 16MiB)"},
	{"rate", routeKey + "rate", "the most calls, as a `rate` such as 50/s"},
	{"schema", routeKey + "schema", "a JSON Schema `file` that bodies must fit"},
	{"content-type", routeKey + "content_type", "the `type` of messages that carry none (default application/json)"},
	{"handler-version", routeKey + "handler_version", "the consumer's `version`, kept with each failure"},
	{"event-id", routeKey + "fields.event_id", "the `field` that holds the event ID, such as body.id"},
	{"idempotency-key", routeKey + "fields.idempotency_key", "the `field` that holds the idempotency key"},
	{"dedupe-forget", routeKey + "dedupe.forget", "the `ledger` to give up after a change of name or identity fields, as the refusal names it"},
	{"order-key", routeKey + "fields.order_key", "the `field` whose messages go in order, or none (default: the broker's order key, if it has one)"},
	{"tenant", routeKey + "fields.tenant", "the `field` that holds the tenant"},
	{"type", routeKey + "fields.type", "the `field` that holds the event's type"},
	{"store", "store", "the store's `directory`, or a postgres:// URL (default " + config.DefaultStore + ")"},
	{"run-dir", "run_dir", "with PostgreSQL, the `directory` for the owner's token (default " + config.DefaultStore + ")"},
	{"listen-app", "listen.app", "the app port's `address` (default 127.0.0.1:7470)"},
	{"listen-admin", "listen.admin", "the admin port's `address` (default 127.0.0.1:7471)"},
	{"listen-admin-behind-tls", "listen.admin_behind_tls", "`true` if a mesh or proxy encrypts what reaches an admin port that is not on loopback"},
	{"listen-metrics", "listen.metrics", "the metrics port's `address` (default 127.0.0.1:7472)"},
	{"log-format", "log.format", "the log's `format`: text or json (default text)"},
	{"log-level", "log.level", "the log's `level`: debug, info, warn or error (default info)"},
}

func addSettingFlags(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().StringP("config", "c", "", "the config `file`")
	_ = cmd.MarkFlagFilename("config", "yaml", "yml")
	for _, f := range settingFlags {
		cmd.Flags().String(f.name, "", f.usage)
	}
}

func readSettings(cmd *cobra.Command, files config.Files) (*config.Config, error) {
	var settings []config.Setting
	for _, f := range settingFlags {
		if flag := cmd.Flag(f.name); flag.Changed {
			settings = append(settings, config.Setting{Key: f.key, Flag: f.name, Value: flag.Value.String()})
		}
	}
	switch file := cmd.Flag("config"); {
	case file.Changed && len(settings) > 0:
		return nil, fmt.Errorf("--%s cannot be used with --config; set it in the file", settings[0].Flag)
	case file.Changed:
		cfg, err := files.Load(file.Value.String(), sidecar.CheckSource)
		if err != nil {
			return nil, err
		}
		return cfg, republish.Check(cfg)
	case !cmd.Flag("from").Changed || !cmd.Flag("to").Changed:
		return nil, errors.New("give --config FILE, or both --from URL and --to URL")
	}
	return files.FromFlags(settings, sidecar.CheckSource)
}
