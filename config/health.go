package config

import (
	"errors"
	"strings"
)

// parseHealth reads a URL, or a path that finishHealth puts on the consumer's server.
func parseHealth(text string) (Target, error) {
	switch {
	case strings.HasPrefix(text, "/"):
		u, err := parseHTTP("http://localhost" + text)
		if err != nil {
			return Target{}, err
		}
		return Target{Path: u.RequestURI()}, nil
	case !strings.Contains(text, "://"):
		return Target{}, errors.New("neither a path nor a URL; write it as in /healthz or http://127.0.0.1:8081/healthz")
	}
	return ParseTarget(text)
}

func (r *Route) finishHealth() {
	if path := r.Health.Path; path != "" && r.Health.Network == "" {
		r.Health = r.To
		r.Health.Path = path
	}
}

// HasHealth says whether the route has a health check.
func (r *Route) HasHealth() bool { return r.Health != Target{} }
