package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/wire"
)

// client is a Kafka client that can be closed at once, whatever it is waiting for.
type client struct {
	*kgo.Client
	cancel context.CancelFunc
}

// newClient connects to nothing until it is used.
func (t *topic) newClient(extra ...kgo.Opt) (*client, error) {
	ctx, cancel := context.WithCancel(context.Background())
	opts := []kgo.Opt{
		kgo.WithContext(ctx), kgo.SeedBrokers(t.Hosts...), kgo.ClientID(clientID), kgo.Dialer(t.dial), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(time.Second), // how soon a new leader is found
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(time.Duration(tries)*100*time.Millisecond, time.Second) }),
	}
	if t.login != nil {
		opts = append(opts, kgo.SASL(t.login))
	}
	c, err := kgo.NewClient(append(opts, extra...)...)
	if err != nil {
		cancel()
		return nil, err
	}
	return &client{c, cancel}, nil
}

func (c *client) close() {
	c.cancel()
	c.Close()
}

func (t *topic) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	config, err := t.TLS()
	if err != nil {
		return nil, err
	}
	conn, err := (&net.Dialer{Timeout: wire.DialTimeout}).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return wire.Secure(ctx, conn, addr, config)
}

// explain adds the cure to the cluster's refusals.
func (t *topic) explain(err error) error {
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return errors.New("the login was refused; check the user name, password and sasl= in the URL")
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Errorf("the broker does not take a %s login; set sasl= to the one that it does: plain, scram-sha-256 or scram-sha-512",
			cmp.Or(t.Param("sasl"), "plain"))
	case errors.Is(err, kerr.IllegalSaslState):
		return errors.New("this port takes no SASL login; remove user:password@ from the URL, or use the broker's SASL port")
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("this user may not use topic %q; allow it Read, or Write to publish", t.name)
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return fmt.Errorf("this user may not use group %q; allow it Read on the group", t.group)
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return errors.New("the broker refused session_timeout=; keep it within group.min.session.timeout.ms and group.max.session.timeout.ms")
	case errors.Is(err, kerr.FencedInstanceID):
		return fmt.Errorf("another process has our place in group %q; never run two from copies of one store", t.group)
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return fmt.Errorf("the members of group %q share no assignor with Outrigger; stop them, or name another group", t.group)
	case hungUp, errors.Is(err, io.EOF):
		return fmt.Errorf("the broker hung up; check the URL's user name, password and sasl=; %s", wire.HungUp)
	}
	return wire.Explain(err)
}
