// Package sqs reads an Amazon SQS queue, standard or FIFO.
package sqs

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/outrigger-sidecar/outrigger/sidecar/source"
	"github.com/outrigger-sidecar/outrigger/sidecar/source/internal/endpoint"
)

const (
	example = "sqs://sqs.eu-west-1.amazonaws.com/123456789012/orders or sqs://orders?region=eu-west-1"
	// defaultLease is short whatever the queue's own setting, as it is how long a crash hides our messages.
	defaultLease = 20 * time.Second
	// maxBatch is the most messages that any call takes.
	maxBatch = 10
	// maxCalls bounds the receives, and again the other calls, that are under way at once.
	maxCalls = 32
)

var (
	spec = endpoint.Spec{Plain: "sqs", Optional: []string{"region", "endpoint", "profile", "visibility_timeout"}, Example: example}
	// location is a queue's name, or its URL without the scheme.
	location   = regexp.MustCompile(`^(?:([A-Za-z0-9.:-]+)/\d{12}/)?([A-Za-z0-9_-]+(?:\.fifo)?)$`)
	hostRegion = regexp.MustCompile(`(?:^|\.)([a-z]{2,4}(?:-[a-z]+)+-\d+)\.`)
)

type queue struct {
	// host is empty if the URL gives only the name.
	location, host, name      string
	region, endpoint, profile string
	lease                     time.Duration
}

// New checks an sqs:// URL.
func New(rawURL string) (source.Source, error) {
	e, err := endpoint.Parse(rawURL, spec)
	if err != nil {
		return nil, err
	}
	if e.User+e.Password != "" {
		return nil, errors.New("an SQS URL holds no credentials; they come from the environment, a profile= or a role, as for any AWS program")
	}
	where := strings.TrimRight(strings.TrimSuffix(strings.Join(e.Hosts, ","), ":0")+"/"+e.Path, "/")
	match := location.FindStringSubmatch(where)
	if match == nil || len(match[2]) > 80 {
		return nil, fmt.Errorf("the URL must be the queue's own with sqs:// for https://, or its name, as in %s", example)
	}
	q := &queue{
		location: where, host: match[1], name: match[2], lease: defaultLease,
		region: e.Param("region"), endpoint: e.Param("endpoint"), profile: e.Param("profile"),
	}
	if region := hostRegion.FindStringSubmatch(q.host); region != nil {
		if q.region != "" && q.region != region[1] {
			return nil, fmt.Errorf("the URL's host is in %s, and its region= is another; remove region=", region[1])
		}
		q.region = region[1]
	}
	if q.endpoint != "" {
		if u, err := url.Parse(q.endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, errors.New("endpoint= must be an http:// or https:// URL, such as http://127.0.0.1:4566")
		}
	} else if q.host != "" && !strings.Contains(q.host+".", ".amazonaws.") && !strings.HasSuffix(q.host, ".api.aws") {
		// The SDK sends to the region's endpoint, whatever the queue's URL says.
		return nil, errors.New("the URL's host is not Amazon's; give the server's address in endpoint=, such as http://127.0.0.1:4566")
	}
	if text := e.Param("visibility_timeout"); text != "" {
		if q.lease, err = time.ParseDuration(text); err != nil || q.lease < 2*time.Second || q.lease > time.Hour || q.lease%time.Second != 0 {
			return nil, fmt.Errorf("visibility_timeout=%q must be whole seconds from 2s to 1h, such as 20s", text)
		}
	}
	return q, nil
}

func (q *queue) String() string {
	if q.host == "" && q.region != "" {
		return "sqs://" + q.location + "?region=" + url.QueryEscape(q.region)
	}
	return "sqs://" + q.location
}

// OrdersByKey is true for a FIFO queue. A standard one uses a message's group only for fairness.
func (q *queue) OrdersByKey() bool { return strings.HasSuffix(q.name, ".fifo") }
