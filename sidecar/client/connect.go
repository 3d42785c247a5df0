package client

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/local"
)

// Options say which sidecar to call, and as whom. What is left out comes from the local sidecar.
type Options struct {
	Addr, Token string
	// CAFile holds the certificates to trust in place of the system's.
	CAFile string
	// Store picks among several local sidecars.
	Store string
}

const defaultAddr = "http://127.0.0.1:7471"

// Connect returns a client. It makes no call.
func Connect(o Options) (*Client, error) {
	c := &Client{base: strings.TrimRight(strings.TrimSpace(o.Addr), "/"), token: strings.TrimSpace(o.Token)}
	if u, err := url.Parse(c.base); c.base != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.User != nil) {
		return nil, errors.New("OUTRIGGER_ADDR must be the admin port's URL, such as " + defaultAddr)
	}
	trust, err := trustOf(o.CAFile)
	if err != nil {
		return nil, err
	}
	if c.base == "" || c.token == "" {
		if err := c.useLocal(o.Store, trust); err != nil {
			return nil, err
		}
	}
	c.http = &http.Client{
		Transport:     &http.Transport{TLSClientConfig: trust},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, nil
}

func (c *Client) useLocal(store string, trust *tls.Config) error {
	card, err := local.Find(store, c.base)
	switch none := errors.Is(err, local.ErrNone); {
	case none && c.base != "":
		return fmt.Errorf("no sidecar of yours is running at %s; set OUTRIGGER_TOKEN to an operator's token, or the owner's", c.base)
	case none && c.token != "" && store == "":
		c.base = defaultAddr
		return nil
	case err != nil:
		return err
	}
	c.base = card.URL
	if card.Certificate != nil {
		// The certificate need not name the loopback address: we know exactly which one to expect.
		trust.InsecureSkipVerify = true
		trust.VerifyConnection = func(state tls.ConnectionState) error {
			if !bytes.Equal(state.PeerCertificates[0].Raw, card.Certificate) {
				return errors.New("its certificate is not the local sidecar's")
			}
			return nil
		}
	}
	if c.token == "" {
		token, err := os.ReadFile(access.OwnerTokenFile(card.Store))
		if err != nil {
			return fmt.Errorf("cannot read the owner's token: %w; set OUTRIGGER_TOKEN to an operator's", err)
		}
		c.token = strings.TrimSpace(string(token))
	}
	return nil
}

func trustOf(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return &tls.Config{}, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read OUTRIGGER_CA_FILE: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("OUTRIGGER_CA_FILE (%s) holds no PEM certificate", caFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// cure says what to do about a call that got no answer.
func cure(err error) string {
	if _, distrusted := errors.AsType[*tls.CertificateVerificationError](err); distrusted {
		return "use a host name from its certificate in OUTRIGGER_ADDR, and name its authority's PEM file in OUTRIGGER_CA_FILE"
	}
	return "check that it is running, and that OUTRIGGER_ADDR is its admin port"
}

// URL returns the admin port's, with no slash at its end.
func (c *Client) URL() string { return c.base }
