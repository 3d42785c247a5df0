// Package brokertest runs real brokers on loopback, for tests and benchmarks.
// A server dies with the process that started it, and its files go too.
package brokertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/sidecartest"
)

// Kind is a broker and, for RabbitMQ and SQS, a type of queue.
type Kind string

// The kinds of broker.
const (
	Redis          Kind = "redis"
	NATS           Kind = "nats"
	RabbitMQ       Kind = "rabbitmq"
	RabbitMQQuorum Kind = "rabbitmq-quorum"
	Kafka          Kind = "kafka"
	SQS            Kind = "sqs"
	SQSFIFO        Kind = "sqs-fifo"
	PubSub         Kind = "pubsub"
)

// Kinds lists them all.
var Kinds = []Kind{Redis, NATS, RabbitMQ, RabbitMQQuorum, Kafka, SQS, SQSFIFO, PubSub}

// ErrNotInstalled is wrapped by an error that says how to install the server.
var ErrNotInstalled = errors.New("not installed")

// Options vary a server. The zero value suits a benchmark.
type Options struct {
	// Durable makes Redis keep its data through Stop and Kill, as the others always do.
	Durable bool
	// Secure demands TLS, a client certificate and a password.
	Secure bool
	// Config is added to the server's configuration file.
	Config string
	// Partitions is how many each Kafka topic has, if not one.
	Partitions int
}

// Server is a running broker. Stop, Kill, Restart and Close are for one goroutine at a time.
type Server struct {
	Kind Kind
	*instance
}

// instance is what the two kinds of RabbitMQ, or of SQS, share.
type instance struct {
	// Addr is the host and port. It stays the same across restarts.
	Addr string
	// User and Password are empty if the server asks for none.
	User, Password string
	// Certs is nil unless the server is Secure.
	Certs *Certs

	dir      string
	driver   driver
	commands []command // the server last
	running  []*process
	janitor  *process
}

// driver is what differs between brokers.
type driver interface {
	// configure writes the server's files and says how to run it.
	configure(s *instance, opts Options) ([]command, error)
	ping(ctx context.Context, s *instance) error
	queues
}

// restartable is a driver whose server runs in this process, and can stop and start again.
type restartable interface {
	start() error
	stop()
}

// Start runs a server and waits until it answers.
func Start(ctx context.Context, kind Kind, opts Options) (*Server, error) {
	s := &Server{Kind: kind, instance: &instance{}}
	switch kind {
	case PubSub:
		s.driver = &pubsubDriver{}
	case Redis:
		s.driver = redisDriver{}
	case NATS:
		s.driver = natsDriver{}
	case RabbitMQ, RabbitMQQuorum:
		s.driver = &rabbitDriver{}
	case Kafka:
		s.driver = &kafkaDriver{}
	case SQS, SQSFIFO:
		s.driver = &sqsDriver{}
	default:
		return nil, fmt.Errorf("no broker is called %q; choose from %v", kind, Kinds)
	}
	if err := s.launch(ctx, opts); err != nil {
		return nil, fmt.Errorf("start %s: %w", kind, err)
	}
	return s, nil
}

// launch leaves nothing behind if it fails.
func (s *instance) launch(ctx context.Context, opts Options) error {
	err := s.prepare(opts)
	if err == nil {
		err = s.Restart(ctx)
	}
	if err != nil {
		s.Close()
	}
	return err
}

func (s *instance) prepare(opts Options) (err error) {
	if s.dir, err = os.MkdirTemp("", "outrigger-broker-"); err != nil {
		return err
	}
	if s.janitor, err = startJanitor(s.dir); err != nil {
		return err
	}
	if s.Addr, err = sidecartest.FreeAddress(context.Background()); err != nil {
		return err
	}
	if opts.Secure {
		s.User, s.Password = "shop", "p@ss/"+rand.Text()
		if s.Certs, err = NewCerts(s.dir); err != nil {
			return err
		}
	}
	s.commands, err = s.driver.configure(s, opts)
	return err
}

// Restart stops the server if it is running, and starts it with the same address and data.
func (s *instance) Restart(ctx context.Context) error {
	s.Stop()
	if server, ok := s.driver.(restartable); ok {
		return server.start()
	}
	logFile := filepath.Join(s.dir, "output.log")
	for _, c := range s.commands {
		p, err := startProcess(c, logFile)
		if err != nil {
			return err
		}
		s.running = append(s.running, p)
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for {
		err := s.driver.ping(ctx, s)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(25 * time.Millisecond):
			continue
		case <-s.running[len(s.running)-1].exited:
		case <-ctx.Done():
		}
		output, _ := os.ReadFile(logFile)
		return fmt.Errorf("the server did not come up: %w\n%s", err, output[max(0, len(output)-4096):])
	}
}

// Stop shuts the server down cleanly.
func (s *instance) Stop() {
	if n := len(s.running); n > 0 {
		s.running[n-1].terminate()
	}
	s.Kill()
}

// Kill ends the server as a crash would.
func (s *instance) Kill() {
	if server, ok := s.driver.(restartable); ok {
		server.stop()
	}
	for _, p := range s.running {
		p.kill()
	}
	s.running = nil
}

// Close kills the server and removes its data.
func (s *instance) Close() {
	s.Kill()
	if inProcess, ok := s.driver.(io.Closer); ok {
		_ = inProcess.Close() // only litter is at stake
	}
	if s.janitor != nil {
		s.janitor.kill()
	}
	_ = os.RemoveAll(s.dir) // only litter is at stake
}

// write puts a file in the server's directory and returns its path.
func (s *instance) write(name string, lines ...string) (string, error) {
	path := filepath.Join(s.dir, name)
	return path, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}

func portOf(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }

// FindProgram returns the program that the variable names, or else the first that is installed.
func FindProgram(variable, debianPackage string, names ...string) (string, error) {
	if path := os.Getenv(variable); path != "" {
		return exec.LookPath(path)
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is %w: run `apt-get install %[1]s`, or set %[3]s to its path", debianPackage, ErrNotInstalled, variable)
}
