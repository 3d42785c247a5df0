package sidecartest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"syscall"
)

// Ports come from below the range that kernels give to outgoing connections and
// to ":0" listeners, so that neither takes one while its owner is restarting.
const firstPort, blockSize, blocks = 10_000, 50, 440

// ports hands out one block at a time. A listener on a block's first port, held
// until the process ends, keeps other test binaries out of the block.
var ports struct {
	sync.Mutex
	guards    []net.Listener
	next, end int
}

// FreeAddress returns a loopback host:port that nothing listens on, and another each time.
func FreeAddress(ctx context.Context) (string, error) {
	ports.Lock()
	defer ports.Unlock()
	// A child forked now would hold the probing listener, and so the port, until it has started.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var err error
	for range blocks {
		port, guard := ports.next, ports.next == ports.end
		if guard {
			port = firstPort + blockSize*rand.N(blocks)
		} else {
			ports.next++
		}
		var listener net.Listener
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", port)); err != nil {
			continue
		}
		if !guard {
			return listener.Addr().String(), listener.Close()
		}
		ports.guards, ports.next, ports.end = append(ports.guards, listener), port+1, port+blockSize
	}
	return "", fmt.Errorf("finding a free port: %w", err)
}
