package brokertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/sidecartest"
)

type rabbitDriver struct {
	erlCall  string
	distAddr string
	cookie   string
}

func (d *rabbitDriver) configure(s *instance, opts Options) ([]command, error) {
	// The rabbitmq-server on Debian's PATH changes user, and so cannot read our directory.
	program, err := FindProgram("OUTRIGGER_TEST_RABBITMQ", "rabbitmq-server", "/usr/lib/rabbitmq/bin/rabbitmq-server", "rabbitmq-server")
	if err != nil {
		return nil, err
	}
	if d.erlCall, err = FindProgram("OUTRIGGER_TEST_ERL_CALL", "erlang-base", "erl_call", "/usr/lib/erlang/bin/erl_call"); err != nil {
		return nil, err
	}
	epmdAddr, err := sidecartest.FreeAddress(context.Background())
	if err != nil {
		return nil, err
	}
	if d.distAddr, err = sidecartest.FreeAddress(context.Background()); err != nil {
		return nil, err
	}
	d.cookie = rand.Text()

	lines, enabled := []string{"listeners.tcp.1 = " + s.Addr}, "[]."
	if c := s.Certs; c != nil {
		lines = []string{
			"listeners.tcp = none", "listeners.ssl.1 = " + s.Addr,
			"ssl_options.cacertfile = " + c.CAFile, "ssl_options.certfile = " + c.CertFile, "ssl_options.keyfile = " + c.KeyFile,
			"ssl_options.verify = verify_peer", "ssl_options.fail_if_no_peer_cert = true",
			"auth_mechanisms.1 = PLAIN", "auth_mechanisms.2 = EXTERNAL", "ssl_cert_login_from = common_name",
		}
		enabled = "[rabbitmq_auth_mechanism_ssl]."
	} else {
		s.User, s.Password = "guest", "guest"
	}
	config, err := s.write("rabbitmq.conf", append(lines, "default_user = "+s.User, "default_pass = "+s.Password, opts.Config)...)
	if err != nil {
		return nil, err
	}
	plugins, err := s.write("plugins", enabled)
	if err != nil {
		return nil, err
	}
	env := []string{
		"HOME=" + s.dir,
		"PATH=" + filepath.Dir(program) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"ERL_EPMD_PORT=" + portOf(epmdAddr),
		"ERL_CRASH_DUMP_SECONDS=0",
		"RABBITMQ_NODENAME=test@localhost",
		"RABBITMQ_DIST_PORT=" + portOf(d.distAddr),
		"RABBITMQ_CONFIG_FILE=" + config,
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + plugins,
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(s.dir, "db"),
		"RABBITMQ_LOG_BASE=" + filepath.Join(s.dir, "log"),
		// Without the sbwt flags, Erlang's busy-waiting takes the cores that a benchmark is measuring.
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false " +
			"-kernel inet_dist_use_interface {127,0,0,1} -setcookie " + d.cookie,
	}
	return []command{
		{args: []string{"epmd", "-address", "127.0.0.1", "-port", portOf(epmdAddr)}, env: env},
		{args: []string{program}, env: env},
	}, nil
}

// AMQP connects to a RabbitMQ server. The caller closes the connection.
func (s *instance) AMQP() (*amqp.Connection, error) {
	if s.Certs != nil {
		return amqp.DialTLS(s.url("amqps"), s.Certs.clientTLS())
	}
	return amqp.Dial(s.url("amqp"))
}

func withChannel(s *instance, do func(*amqp.Channel) error) error {
	conn, err := s.AMQP()
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	return do(ch)
}

func (*rabbitDriver) ping(_ context.Context, s *instance) error {
	return withChannel(s, func(*amqp.Channel) error { return nil })
}

func (*rabbitDriver) url(q *Queue) string {
	return q.Server.queueURL("amqp", "amqps", url.Values{"queue": {q.Name}})
}

func (*rabbitDriver) create(_ context.Context, q *Queue) error {
	return withChannel(q.Server.instance, func(ch *amqp.Channel) error {
		var args amqp.Table
		if q.Server.Kind == RabbitMQQuorum {
			args = amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum}
		}
		_, err := ch.QueueDeclare(q.Name, true, false, false, false, args)
		return err
	})
}

func (*rabbitDriver) remove(_ context.Context, q *Queue) error {
	return withChannel(q.Server.instance, func(ch *amqp.Channel) error {
		_, err := ch.QueueDelete(q.Name, false, false, false)
		return err
	})
}

func (*rabbitDriver) publish(ctx context.Context, q *Queue, msgs []message.Message) error {
	return withChannel(q.Server.instance, func(ch *amqp.Channel) error {
		// RabbitMQ confirms a message that it could not route, so look first.
		if _, err := ch.QueueDeclarePassive(q.Name, true, false, false, false, nil); err != nil {
			return err
		}
		if err := ch.Confirm(false); err != nil {
			return err
		}
		for batch := range slices.Chunk(msgs, publishBatch) {
			confirms := make([]*amqp.DeferredConfirmation, len(batch))
			for i, m := range batch {
				var err error
				if confirms[i], err = ch.PublishWithDeferredConfirm("", q.Name, false, false, publishing(m)); err != nil {
					return err
				}
			}
			for _, confirm := range confirms {
				if ok, err := confirm.WaitContext(ctx); !ok {
					return errors.Join(errors.New("RabbitMQ did not confirm a message"), err)
				}
			}
		}
		return nil
	})
}

func publishing(m message.Message) amqp.Publishing {
	p := amqp.Publishing{Body: m.Body, MessageId: m.ID, ContentType: m.ContentType, DeliveryMode: amqp.Persistent, Headers: amqp.Table{}}
	for _, h := range m.Headers {
		p.Headers[h.Name] = h.Value
	}
	return p
}

// unacked asks the Erlang node, since AMQP counts only undelivered messages and rabbitmqctl takes a second to start.
func (d *rabbitDriver) unacked(ctx context.Context, q *Queue) (int, error) {
	count := `[{messages, N}] = rabbit_amqqueue:info(Q, [messages])`
	if q.Server.Kind == RabbitMQQuorum { // whose info is seconds old
		count = `{ok, {_, N}, _} = ra:local_query(amqqueue:get_pid(Q), fun rabbit_fifo:query_messages_total/1)`
	}
	cmd := exec.CommandContext(ctx, d.erlCall, "-address", d.distAddr, "-c", d.cookie, "-h", "n"+rand.Text(), "-e")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<%q>>)), %s, N.`+"\n", q.Name, count))
	out, err := cmd.CombinedOutput()
	n, parseErr := strconv.Atoi(strings.Trim(string(out), "{ok, }\n"))
	if err = errors.Join(err, parseErr); err != nil {
		return 0, fmt.Errorf("count the messages of %s: %w: %s", q.Name, err, out)
	}
	return n, nil
}
