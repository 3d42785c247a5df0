package brokertest

import "context"

// Recipe says how to run a server that is no broker.
type Recipe struct {
	// Configure writes the server's files in dir, and returns its command line.
	Configure func(dir, addr string) ([]string, error)
	// Ping succeeds once it answers.
	Ping func(ctx context.Context, addr string) error
}

// Daemon is such a server, kept as the brokers are.
type Daemon struct{ *instance }

// StartDaemon runs a server and waits until it answers.
func StartDaemon(ctx context.Context, r Recipe) (*Daemon, error) {
	d := &Daemon{&instance{driver: recipeDriver{Recipe: r}}}
	if err := d.launch(ctx, Options{}); err != nil {
		return nil, err
	}
	return d, nil
}

// recipeDriver has no queues.
type recipeDriver struct {
	Recipe
	queues
}

func (r recipeDriver) configure(s *instance, _ Options) ([]command, error) {
	args, err := r.Configure(s.dir, s.Addr)
	return []command{{args: args}}, err
}

func (r recipeDriver) ping(ctx context.Context, s *instance) error { return r.Ping(ctx, s.Addr) }
