package selection

import (
	"context"
	"slices"

	"github.com/outrigger-sidecar/outrigger/config"
	"github.com/outrigger-sidecar/outrigger/sidecar/access"
	"github.com/outrigger-sidecar/outrigger/sidecar/audit"
	"github.com/outrigger-sidecar/outrigger/sidecar/redact"
	"github.com/outrigger-sidecar/outrigger/sidecar/store"
)

// Disclose must return nil before a caller learns any payload value. what completes "needs an approver to".
func (s *Selector) Disclose(ctx context.Context, c access.Caller, what string, act audit.Act) error {
	if err := c.Need(config.RoleApprover, what); err != nil {
		return err
	}
	if err := NeedReason(act.Reason, what); err != nil {
		return err
	}
	act.Who = c.Name
	return s.Committer.Try(ctx, store.Change{Log: [][]byte{act.Entry()}})
}

// namesPrivateLabel says whether a filter asks for a label that is masked, so that a match would confirm a guess at it.
func (s *Selector) namesPrivateLabel(c access.Caller, f *store.Selection) bool {
	for _, r := range s.Routes {
		cfg := r.Config()
		if len(f.Routes) > 0 && !slices.Contains(f.Routes, cfg.Name) {
			continue
		}
		policy := redact.New(cfg)
		masked := func(from config.Field, values []string) bool {
			return slices.ContainsFunc(values, func(v string) bool { return policy.Label(from, v) != v })
		}
		if masked(cfg.Fields.EventID, f.EventIDs) || masked(cfg.Fields.OrderKey, f.OrderKeys) || masked(cfg.Fields.Type, f.Types) ||
			masked(cfg.Fields.SchemaVersion, f.SchemaVersions) || len(c.Tenants) == 0 && masked(cfg.Fields.Tenant, f.Tenants) {
			return true
		}
	}
	return false
}

// TenantScope names tenants for the audit log. A letter with no tenant is beyond any list of them, so it makes the list empty.
func TenantScope(tenants ...string) (labels []string) {
	if slices.Contains(tenants, "") {
		return nil
	}
	for _, tenant := range tenants {
		labels = append(labels, redact.Label(tenant))
	}
	return labels
}
