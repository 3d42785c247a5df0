package brokertest

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/outrigger-sidecar/outrigger/sidecar/message"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/kafka"
)

// kafkaDriver runs franz-go's kfake in this process: one broker that speaks the real protocol.
type kafkaDriver struct {
	opts       []kfake.Opt
	partitions int32
	cluster    *kfake.Cluster
}

func (d *kafkaDriver) configure(s *instance, opts Options) ([]command, error) {
	d.partitions = int32(cmp.Or(opts.Partitions, 1))
	d.opts = []kfake.Opt{
		kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Second),
		kfake.ListenFn(func(network, _ string) (net.Listener, error) {
			return new(net.ListenConfig).Listen(context.Background(), network, s.Addr)
		}),
	}
	if opts.Durable {
		d.opts = append(d.opts, kfake.DataDir(filepath.Join(s.dir, "data")))
	}
	if s.Certs != nil {
		config := s.Certs.clientTLS()
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, config.RootCAs
		d.opts = append(d.opts, kfake.TLS(config), kfake.EnableSASL())
		for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
			d.opts = append(d.opts, kfake.Superuser(mechanism, s.User, s.Password))
		}
	}
	return nil, nil
}

func (d *kafkaDriver) start() (err error) {
	d.cluster, err = kfake.NewCluster(d.opts...)
	return err
}

func (d *kafkaDriver) stop() {
	if d.cluster != nil {
		d.cluster.Close()
	}
}

func (*kafkaDriver) ping(context.Context, *instance) error { return nil }

// Kafka returns a Kafka server's cluster, until it restarts.
func (s *instance) Kafka() *kfake.Cluster { return s.driver.(*kafkaDriver).cluster }

// advertised is how an answer names a broker, to which the client then connects.
func (*kafkaDriver) advertised(addr string) []byte {
	host, port, _ := net.SplitHostPort(addr)
	number, _ := strconv.Atoi(port)
	return binary.BigEndian.AppendUint32([]byte(host), uint32(number))
}

func (*kafkaDriver) url(q *Queue) string {
	return q.Server.queueURL("kafka", "kafkas", url.Values{"topic": {q.Name}, "group": {q.Group}, "start": {"oldest"}})
}

func (d *kafkaDriver) create(_ context.Context, q *Queue) error {
	return d.cluster.CreateTopic(q.Name, cmp.Or(int32(q.Partitions), d.partitions), map[string]string{"max.message.bytes": strconv.Itoa(32 << 20)})
}

func (d *kafkaDriver) remove(_ context.Context, q *Queue) error { return d.cluster.DeleteTopic(q.Name) }

func (*kafkaDriver) publish(ctx context.Context, q *Queue, msgs []message.Message) error {
	return publishThrough(ctx, kafka.NewSink, q.URL(), msgs)
}

// unacked is the group's lag, less what the commits' metadata lists as finished.
func (d *kafkaDriver) unacked(_ context.Context, q *Queue) (int, error) {
	group, n := d.cluster.GroupInfo(q.Group), int64(0)
	for _, p := range d.cluster.PartitionInfos(q.Name) {
		n += p.HighWatermark
		if group != nil {
			commit := group.Commits[q.Name][p.Partition]
			n -= commit.Offset + finishedIn(commit.Metadata)
		}
	}
	return int(n), nil
}

// finishedIn sums the lengths in a note, which are its fourth, sixth and further numbers.
func finishedIn(note string) (sum int64) {
	if !strings.HasPrefix(note, "outrigger") {
		return 0
	}
	packed, _ := base64.RawURLEncoding.DecodeString(note[strings.LastIndexByte(note, ':')+1:])
	for i := 0; ; i++ {
		number, size := binary.Uvarint(packed)
		if size <= 0 {
			return sum
		}
		if packed = packed[size:]; i > 1 && i%2 == 1 {
			sum += int64(number)
		}
	}
}
